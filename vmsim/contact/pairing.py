"""Which colliders can meet what. It follows from the structure alone, so it is settled once."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from vmsim.contact.collider import SHAPES, Collider
from vmsim.contact.ground import Ground
from vmsim.contact.materials import Contact
from vmsim.coupling.vehicle_member import place_in, whole_name
from vmsim.effectors.joints import AbstractJoint
from vmsim.errors import Problem, show


class Site(NamedTuple):
    """An effector of some vehicle."""

    vehicle: str
    name: str

    def place(self) -> str:
        return place_in(self.vehicle, f"effectors.{self.name}")

    def whole_name(self) -> str:
        return whole_name(self.vehicle, self.name)


class Meeting(NamedTuple):
    first: Site
    second: Site | None
    """None for the ground."""
    materials: tuple[str, str]
    pair: str | None
    """The name in `contact.pairs`, if they have one."""

    def other(self) -> str:
        return "the ground" if self.second is None else self.second.place()


def meetings(crafts: Mapping[str, Any], ground: Ground | None, contact: Contact) -> list[Meeting]:
    """Left out are two colliders of one vehicle, two that are both fixed, and ignored pairs."""
    colliders = _of_type(crafts, Collider)
    sites = sorted(colliders, key=lambda site: SHAPES.index(colliders[site].shape))

    def moves(site: Site) -> bool:
        return not crafts[site.vehicle].hub.fixed or colliders[site].parent not in (None, "hub")

    couples = [(site, None, ground.material) for site in sites if moves(site)] if ground else []
    others = [
        (a, b, colliders[b].material)
        for a, b in itertools.combinations(sites, 2)
        if a.vehicle != b.vehicle and (moves(a) or moves(b))
    ]
    found = []
    for first, second, material in (*couples, *others):
        materials = colliders[first].material, material
        if (pair := contact.pair_of(*materials)) is None or not contact.pairs[pair].ignore:
            found.append(Meeting(first, second, materials, pair))
    return found


def limited_joints(crafts: Mapping[str, Any]) -> list[Site]:
    return [site for site, joint in _of_type(crafts, AbstractJoint).items() if joint.is_limited]


def pair_problems(found: list[Meeting], contact: Contact) -> Iterator[Problem]:
    for name, pair in contact.pairs.items():
        if (first := contact.pair_of(*pair.materials)) != name:
            reason = f"are those of contact.pairs.{first} too. Keep one of the two pairs."
            yield Problem(f"contact.pairs.{name}.materials", reason, pair.materials)
        if contact.model == "soft" and pair.damping is not None and _is_given(pair.restitution):
            reason = "is given beside a damping, which decides the rebound. Remove one of them."
            yield Problem(f"contact.pairs.{name}.restitution", reason, pair.restitution)
    missing = {frozenset(m.materials): m for m in reversed(found) if m.pair is None}
    for meeting in reversed(missing.values()):
        own, other = meeting.materials
        reason = (
            f"can touch {show(other)}, of {meeting.other()}, but no pair has these materials. Add "
            f"[contact.pairs.NAME] with materials = {show([own, other])} and their friction, or "
            "with ignore = true if they never meet."
        )
        yield Problem(f"{meeting.first.place()}.material", reason, own)


def _is_given(number: Any) -> bool:
    return isinstance(number, float) and number != 0


def _of_type(crafts: Mapping[str, Any], kind: type) -> dict[Site, Any]:
    return {
        Site(vehicle, name): effector
        for vehicle, craft in crafts.items()
        for name, effector in craft.effectors.items()
        if isinstance(effector, kind)
    }
