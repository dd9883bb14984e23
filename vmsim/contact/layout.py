"""The order of everything that contact numbers: colliders, bodies, meetings and joints."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from vmsim.contact.pairing import Meeting, Site
from vmsim.contact.ports import Ports


class Batch(NamedTuple):
    """Meetings between the same two kinds of collider, which are traced as one."""

    kinds: tuple[int, ...]
    """One kind alone meets the ground."""
    rows: tuple[tuple[int, ...], ...]
    """For each side, each meeting's index among the colliders of that kind."""


class Layout(NamedTuple):
    """Colliders, bodies and joints are each listed vehicle by vehicle."""

    vehicles: tuple[str, ...]
    ports: tuple[Ports, ...]
    colliders: tuple[Site, ...]
    bodies: tuple[int, ...]
    """Each collider's."""
    kinds: tuple[tuple[int, ...], ...]
    """The colliders of each."""
    batches: tuple[Batch, ...]
    meetings: tuple[Meeting, ...]
    """Batch by batch. With the joints after them, they are the gaps that can close."""
    joints: tuple[Site, ...]

    def sides(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Each meeting's first collider, and its second. The ground comes after the last."""
        sites = (*self.colliders, None)
        return (
            tuple(sites.index(meeting.first) for meeting in self.meetings),
            tuple(sites.index(meeting.second) for meeting in self.meetings),
        )

    def involved(self) -> np.ndarray:
        """Whether each collider, by row, is in each meeting."""
        return np.asarray(np.equal.outer(np.arange(len(self.colliders)), self.sides()).any(1))

    def body_count(self) -> int:
        return sum(len(ports.mounts) for ports in self.ports)

    def port_order(self) -> tuple[int, ...]:
        """Where each speed is among the vehicles' own, with all bodies before all joints."""
        is_joint = [
            flag
            for p in self.ports
            for flag in [False] * 6 * len(p.mounts) + [True] * len(p.joints)
        ]
        return tuple(sorted(range(len(is_joint)), key=is_joint.__getitem__))


def lay_out(crafts: Mapping[str, Any], found: Sequence[Meeting], joints: Sequence[Site]) -> Layout:
    touched = {site for meeting in found for site in meeting[:2]}
    everything = [Site(v, name) for v, craft in crafts.items() for name in craft.effectors]
    colliders = tuple(site for site in everything if site in touched)
    mounts: dict[tuple[str, str], Site] = {}
    kinds: dict[Hashable, list[int]] = {}
    bodies, places = [], {}
    for index, site in enumerate(colliders):
        collider = crafts[site.vehicle].effectors[site.name]
        mounts.setdefault(body := (site.vehicle, collider.parent or "hub"), site)
        bodies.append(list(mounts).index(body))
        (alike := kinds.setdefault(collider.kind(), [])).append(index)
        places[site] = list(kinds).index(collider.kind()), len(alike) - 1

    groups: dict[tuple[int, ...], list[Meeting]] = {}
    for meeting in found:
        groups.setdefault(tuple(places[s][0] for s in meeting[:2] if s), []).append(meeting)
    batches = tuple(
        Batch(key, tuple(tuple(places[m[side]][1] for m in group) for side in range(len(key))))
        for key, group in groups.items()
    )
    vehicles = tuple(v for v in crafts if any(site.vehicle == v for site in (*colliders, *joints)))
    ports = tuple(
        Ports(
            *(tuple(s.name for s in sites if s.vehicle == v) for sites in (mounts.values(), joints))
        )
        for v in vehicles
    )
    in_order = tuple(meeting for group in groups.values() for meeting in group)
    by_kind = tuple(map(tuple, kinds.values()))
    return Layout(
        vehicles, ports, colliders, tuple(bodies), by_kind, batches, in_order, tuple(joints)
    )
