"""Whether a scenario's parts fit together."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from vmsim import limits
from vmsim.contact.ground import Ground
from vmsim.contact.materials import Contact
from vmsim.coupling.blame import read_problems
from vmsim.coupling.controller import AbstractController
from vmsim.coupling.object import AbstractObject
from vmsim.coupling.object_member import state_problems
from vmsim.coupling.vehicle_member import place_in
from vmsim.dynamics.effector import AbstractEffector
from vmsim.dynamics.field import AbstractGravity
from vmsim.dynamics.hub import Hub, Initial
from vmsim.dynamics.ports import find_input, inputs_of
from vmsim.environment.orbit import Orbit
from vmsim.errors import MOST_PROBLEMS, InputError, Problem, suggest
from vmsim.fluids.checks import immersion_problems, surrounding_problems
from vmsim.maths.tracing import is_traced
from vmsim.parameters.specs import as_names
from vmsim.simulation.contacts import contact_problems
from vmsim.simulation.craft import Vehicle, crafts_of
from vmsim.simulation.links import link_problems, team_problems
from vmsim.simulation.noise import Noise
from vmsim.simulation.parts import CRAFT_TABLES, GROUPS, parts_of
from vmsim.simulation.run import Run
from vmsim.simulation.sizes import size_problems

# The first words of other paths and outputs, and of the file's other tables.
_RESERVED = (
    *("run", "gravity", *CRAFT_TABLES, "effectors", "system", "time"),
    *("controllers", "water", "air", "ground", "contact"),
)
# A spreadsheet that splits a header at its semicolons would take ";=" for the start of a formula.
_NAME = re.compile(r"(?!.*;[ \"]*[-+=@])\w[^./\[\]\x00-\x1f\x7f-\x9f\ufffe\uffff]*(?<!\s)")


def check(scenario: Any) -> None:
    """Each stage relies on those before it, and reports all that it finds."""
    _refuse(_type_problems(scenario))
    _refuse(_of_crafts(scenario, _craft_type_problems))
    _refuse(size_problems(scenario))
    problems = _gathered(
        starting_problems(scenario),
        naming_problems(scenario),
        _of_crafts(scenario, _settling_problems),
        _of_crafts(scenario, _effector_problems, mounted=True),
        _of_crafts(scenario, lambda craft: immersion_problems(craft, scenario), mounted=True),
        _member_problems(scenario),
    )
    if not any(link_problems(scenario)):
        problems += _gathered(team_problems(scenario), contact_problems(scenario))
    _refuse(problems)


def naming_problems(scenario: Any) -> Iterator[Problem]:
    """Those of names and of what they refer to. They need no number to be sound."""
    yield from _of_crafts(scenario, _mount_problems)
    yield from _name_problems(scenario)
    yield from link_problems(scenario)


def starting_problems(scenario: Any) -> Iterator[Problem]:
    """Those of the surroundings and of the hubs' states. They need no effector to be sound."""
    yield from surrounding_problems(scenario)
    yield from _of_crafts(scenario, lambda craft: _start_problems(craft, scenario.gravity))


def _of_crafts(
    scenario: Any, stage: Callable[[Any], Iterable[Problem]], mounted: bool = False
) -> Iterator[Problem]:
    """With `mounted`, only of those whose parents and tanks are all there."""
    for owner, craft in crafts_of(scenario).items():
        if not (mounted and any(_mount_problems(craft))):
            yield from (p._replace(place=place_in(owner, p.place)) for p in _gathered(stage(craft)))


def _gathered(*stages: Iterable[Problem]) -> list[Problem]:
    problems = []
    for stage in stages:
        try:
            problems.extend(itertools.islice(stage, MOST_PROBLEMS + 1))
        except InputError as error:
            problems += error.problems
    return problems


def _refuse(found: Iterable[Problem]) -> None:
    if problems := {str(problem): problem for problem in found}:
        raise InputError(*problems.values())


def _type_problems(scenario: Any) -> Iterator[Problem]:
    yield from _wrong_types(
        ("run", scenario.run, Run, "a vmsim.Run"),
        ("gravity", scenario.gravity, AbstractGravity | None, "a gravity field, or None"),
        ("noise", scenario.noise, Noise | None, "a vmsim.Noise, or None"),
        ("ground", scenario.ground, Ground | None, "a vmsim.Ground, or None"),
        ("contact", scenario.contact, Contact | None, "a vmsim.Contact, or None"),
        *(
            (f"controllers.{name}", part, AbstractController, "a controller")
            for name, part in scenario.controllers.items()
        ),
        *(
            (f"objects.{name}", part, AbstractObject | Vehicle, "a dynamic object")
            for name, part in scenario.objects.items()
        ),
    )
    needs_hub = scenario.effectors or scenario.initial is not None or scenario.orbit is not None
    if scenario.hub is None and (needs_hub or not scenario.objects):
        yield Problem("hub", "is missing. Give a vmsim.Hub with its mass and inertia.")


def _craft_type_problems(craft: Any) -> Iterator[Problem]:
    return _wrong_types(
        ("hub", craft.hub, Hub, "a vmsim.Hub"),
        ("initial", craft.initial, Initial, "a vmsim.Initial"),
        ("orbit", craft.orbit, Orbit | None, "a vmsim.Orbit, or None"),
        *(
            (f"effectors.{n}", e, AbstractEffector, "an effector")
            for n, e in craft.effectors.items()
        ),
    )


def _wrong_types(*expected: tuple[str, Any, Any, str]) -> Iterator[Problem]:
    for place, part, kind, wanted in expected:
        if not isinstance(part, kind):
            yield Problem(place, f"is a {type(part).__name__}. Give {wanted}.")


def _name_problems(scenario: Any) -> Iterator[Problem]:
    taken = {} if scenario.noise is None else {"noise": "the table [noise]"}
    for name in () if scenario.contact is None else scenario.contact.pairs:
        yield from _unusable(f"contact.pairs.{name}", "pair" if name in _RESERVED else name)
    for group in GROUPS:
        for name in getattr(scenario, group):
            place = f"{group}.{name}"
            yield from _unusable(place, name)
            if taken.setdefault(name, place) != place:
                yield Problem(place, f"has the name of {taken[name]}. Rename one of them.")


def _unusable(place: str, name: Any) -> Iterator[Problem]:
    if name in _RESERVED:
        yield Problem(place, "has a name that vmsim uses in paths. Choose another.")
    elif not isinstance(name, str) or not _NAME.fullmatch(name):
        remedy = "Start it with a letter or a digit, and leave out dots, slashes, brackets and ;."
        yield Problem(place, f"has a name that cannot be used in a path. {remedy}")


def _member_problems(scenario: Any) -> Iterator[Problem]:
    parts = parts_of(scenario) if scenario.controllers or scenario.objects else {}
    for name, part in scenario.objects.items():
        if isinstance(part, AbstractObject):
            for problem in (
                *part.problems_among(parts),
                *state_problems(part),
                *read_problems(part),
            ):
                yield problem._replace(place=f"objects.{name}.{problem.place}")
    inputs = {p: i for name, part in parts.items() for p, i in inputs_of(name, part).items()}
    for name, controller in scenario.controllers.items():
        problems = [*controller.problems_among(parts), *read_problems(controller)]
        problems += [
            Problem("memory", f'has the name "{key}". Use letters, digits and underscores.')
            for key in controller.initial_memory()
            if not re.fullmatch(r"\w+", key)
        ]
        yield from (p._replace(place=f"controllers.{name}.{p.place}") for p in problems)
        for path in () if problems else controller.drives(parts):
            find_input(f"controllers.{name}", path, inputs)


def _mount_problems(craft: Any) -> Iterator[Problem]:
    effectors = craft.effectors
    tanks = [name for name, effector in effectors.items() if effector.is_tank]
    for name, effector in effectors.items():
        place = f"effectors.{name}"
        yield from _unusable(place, name)
        for tank in effector.tank_names():
            if tank not in tanks:
                reason = f"names no tank. {suggest(tank, tanks, 'Tanks here')}"
                keys = (key for key, value in effector.field_values().items() if value is tank)
                yield Problem(f"{place}.{next(keys, 'tank')}", reason, tank)
        chain, parent = {name: None}, effector.parent or "hub"
        while parent in effectors and parent not in chain and len(chain) <= limits.MOUNT_DEPTH:
            chain[parent], parent = None, effectors[parent].parent or "hub"
        if len(chain) > limits.MOUNT_DEPTH:
            reason = f"is more than {limits.MOUNT_DEPTH} joints from the hub. Use a cable."
            yield Problem(place, reason)
            return
        if parent == name:
            reason = (
                f"closes a cycle ({' -> '.join([*chain, name])}). Mount one of these on the hub."
            )
            yield Problem(f"{place}.parent", reason, effector.parent)
        elif effector.parent not in (None, "hub", *effectors):
            others = ["hub", *(other for other in effectors if other != name)]
            reason = f"names no body. {suggest(str(effector.parent), others, 'Names here')}"
            yield Problem(f"{place}.parent", reason, effector.parent)


def _settling_problems(craft: Any) -> Iterator[Problem]:
    for name in as_names(craft.initial.settled) if np.ndim(craft.hub.mass) == 0 else ():
        if name not in craft.effectors:
            reason = f"is no effector. {suggest(name, craft.effectors, 'Names here')}"
        elif not craft.effectors[name].can_settle():
            reason = "has no free coordinates that could come to rest. Leave it out."
        else:
            continue
        yield Problem("initial.settled", f'lists "{name}", which {reason}')


def _held_problems(hub: Hub, initial: Initial) -> Iterator[Problem]:
    def in_axes(vector: np.ndarray, sense: int) -> np.ndarray:
        """Inertial ones for 1, and the hub's for -1. Unlike JAX, NumPy stays concrete in jit."""
        w, v = sense * initial.attitude[0], initial.attitude[1:]
        return vector + 2 * np.cross(v, np.cross(v, vector) + w * vector)

    motions = {"velocity": initial.velocity, "omega": in_axes(initial.omega, 1)}
    if hub.confined == "plane" and not hub.point and not hub.massless:
        normal = in_axes(hub.axis, -1)
        if normal @ hub.inertia @ normal <= 1e-12 * np.trace(hub.inertia):
            reason = "has no moment about hub.axis to turn with. Give one, or set point = true."
            yield Problem("hub.inertia", reason, hub.inertia)
    for (name, motion), free in zip(motions.items(), hub.freedoms(), strict=True):
        if np.linalg.norm(motion - free @ motion) <= 1e-6 * np.linalg.norm(motion):
            continue
        if hub.fixed:
            reason = "moves a hub that is fixed. Leave it out, or set hub.fixed = false."
        elif not np.any(free):
            reason = "turns a hub that cannot turn. Leave it out."
        else:
            way = "across" if (name, hub.confined) == ("velocity", "plane") else "along"
            reason = f"takes the hub out of its {hub.confined}. Point it {way} hub.axis."
        yield Problem(f"initial.{name}", reason, getattr(initial, name))


def _start_problems(craft: Any, gravity: Any) -> Iterator[Problem]:
    initial = craft.initial
    if is_traced((initial, gravity, craft.orbit)) or np.ndim(initial.position) != 1:
        return
    if craft.hub.is_held and not is_traced(craft.hub):
        yield from _held_problems(craft.hub, initial)
    if craft.orbit is not None:
        if craft.hub.fixed or craft.hub.confined or np.any([initial.position, initial.velocity]):
            reason = (
                "sets the position and the velocity of a free hub. Leave those out of [initial]."
            )
            yield Problem("orbit", reason)
        yield from craft.orbit.problems_about(gravity)
    elif gravity is not None and (fault := gravity.fault_at(np.asarray(initial.position))):
        yield Problem("initial.position", fault, initial.position)


def _effector_problems(craft: Any) -> Iterator[Problem]:
    if is_traced(craft.effectors) or np.ndim(craft.hub.mass):
        return
    for name, effector in craft.effectors.items():
        for problem in effector.problems_among(name, craft.effectors):
            yield problem._replace(place=f"effectors.{name}.{problem.place}")
