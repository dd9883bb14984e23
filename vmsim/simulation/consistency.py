"""Whether a scenario's parts fit together."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from vmsim.dynamics.effector import AbstractEffector
from vmsim.dynamics.field import AbstractGravity
from vmsim.dynamics.hub import Hub, Initial
from vmsim.environment.orbit import Orbit
from vmsim.errors import InputError, Problem, suggest
from vmsim.maths.tracing import is_traced
from vmsim.simulation.run import Run

# The first words of other paths and outputs, and of the file's other tables.
TABLES = ("run", "gravity", "hub", "orbit", "initial")
_RESERVED = (
    *(*TABLES, "effectors", "system", "time"),
    *("controllers", "water", "air", "ground", "contact"),
)
_NAME = re.compile(r"\w[^./\[\]\x00-\x1f]*(?<!\s)")


def check(scenario: Any) -> None:
    """Each stage relies on those before it."""
    for stage in (_type_problems, _name_problems, _start_problems, _effector_problems):
        if problems := list(stage(scenario)):
            raise InputError(*problems)


def _type_problems(scenario: Any) -> Iterator[Problem]:
    expected = [
        ("run", scenario.run, Run, "a vmsim.Run"),
        ("hub", scenario.hub, Hub, "a vmsim.Hub"),
        ("initial", scenario.initial, Initial, "a vmsim.Initial"),
        ("gravity", scenario.gravity, AbstractGravity | None, "a gravity field, or None"),
        ("orbit", scenario.orbit, Orbit | None, "a vmsim.Orbit, or None"),
        *(
            (f"effectors.{n}", e, AbstractEffector, "an effector")
            for n, e in scenario.effectors.items()
        ),
    ]
    for place, part, kind, wanted in expected:
        if not isinstance(part, kind):
            yield Problem(place, f"is a {type(part).__name__}. Give {wanted}.")


def _name_problems(scenario: Any) -> Iterator[Problem]:
    effectors = scenario.effectors
    tanks = [name for name, effector in effectors.items() if effector.is_tank]
    for name, effector in effectors.items():
        place = f"effectors.{name}"
        if name in _RESERVED:
            yield Problem(place, "has a name that vmsim uses in paths. Choose another.")
        elif not isinstance(name, str) or not _NAME.fullmatch(name):
            remedy = "Start it with a letter or a digit, and leave out dots, slashes and brackets."
            yield Problem(place, f"has a name that cannot be used in a path. {remedy}")
        for tank in effector.tank_names():
            if tank not in tanks:
                reason = f"names no tank. {suggest(tank, tanks, 'Tanks here')}"
                keys = (key for key, value in effector.field_values().items() if value is tank)
                yield Problem(f"{place}.{next(keys, 'tank')}", reason, tank)
        chain = [name]
        while (parent := effectors[chain[-1]].parent or "hub") in effectors and parent not in chain:
            chain.append(parent)
        if parent == name:
            reason = (
                f"closes a cycle ({' -> '.join([*chain, name])}). Mount one of these on the hub."
            )
            yield Problem(f"{place}.parent", reason, effector.parent)
        elif effector.parent not in (None, "hub", *effectors):
            others = ["hub", *(other for other in effectors if other != name)]
            reason = f"names no body. {suggest(str(effector.parent), others, 'Names here')}"
            yield Problem(f"{place}.parent", reason, effector.parent)


def _start_problems(scenario: Any) -> Iterator[Problem]:
    initial, gravity = scenario.initial, scenario.gravity
    if is_traced((initial, gravity, scenario.orbit)) or np.ndim(initial.position) != 1:
        return
    for name in ("velocity", "omega") if scenario.hub.fixed else ():
        if np.any(value := getattr(initial, name)):
            reason = "moves a hub that is fixed. Leave it out, or set hub.fixed = false."
            yield Problem(f"initial.{name}", reason, value)
    if scenario.orbit is not None:
        if scenario.hub.fixed or np.any([initial.position, initial.velocity]):
            reason = (
                "sets the position and the velocity of a free hub. Leave those out of [initial]."
            )
            yield Problem("orbit", reason)
        yield from scenario.orbit.problems_about(gravity)
    elif gravity is not None and (fault := gravity.fault_at(np.asarray(initial.position))):
        yield Problem("initial.position", fault, initial.position)


def _effector_problems(scenario: Any) -> Iterator[Problem]:
    if is_traced(scenario.effectors) or np.ndim(scenario.hub.mass):
        return
    for name, effector in scenario.effectors.items():
        for problem in effector.problems_among(name, scenario.effectors):
            yield problem._replace(place=f"effectors.{name}.{problem.place}")
