"""A scenario: a vehicle, its surroundings, and how to run it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import equinox as eqx
import numpy as np

from vmsim.dynamics.effector import AbstractEffector
from vmsim.dynamics.field import AbstractGravity
from vmsim.dynamics.hub import Hub, Initial
from vmsim.dynamics.model import Model
from vmsim.errors import InputError, Problem, suggest
from vmsim.maths.tracing import is_traced
from vmsim.parameters.specs import Number, Setting
from vmsim.simulation import paths
from vmsim.simulation.frozen import Frozen
from vmsim.simulation.run import Run
from vmsim.views import View, Viewable, brief

# The first words of other paths and outputs, and of the file's other tables.
_RESERVED = (
    *("run", "gravity", "hub", "initial", "effectors", "system", "orbit", "time"),
    *("controllers", "water", "air", "ground", "contact"),
)
_NAME = re.compile(r"\w[^./\[\]\x00-\x1f]*(?<!\s)")


class Scenario(Viewable, eqx.Module):
    """Everything that defines a run. It is a pytree whose leaves are the physical numbers."""

    run: Run
    hub: Hub
    initial: Initial
    gravity: AbstractGravity | None
    effectors: Mapping[str, AbstractEffector]

    def __init__(
        self,
        *,
        run: Run,
        hub: Hub,
        initial: Initial | None = None,
        gravity: AbstractGravity | None = None,
        effectors: Mapping[str, AbstractEffector] | None = None,
    ) -> None:
        self.run, self.hub, self.gravity = run, hub, gravity
        self.initial = Initial() if initial is None else initial
        self.effectors = Frozen(effectors or {})
        for check in (_type_problems, _name_problems, _start_problems):
            if problems := list(check(self)):
                raise InputError(*problems)

    def get(self, path: str) -> Any:
        """The value at a path such as "engine.thrust", in SI units."""
        part, field, index = paths.resolve(parts_of(self), path)
        value = getattr(parts_of(self)[part], field)
        value = value if index is None else value[index]
        return value.copy() if isinstance(value, np.ndarray) else value

    def set(self, changes: Mapping[str, Any]) -> "Scenario":
        """A copy with new values at the paths. They may be tracers, or text with a unit."""
        parts, changed = parts_of(self), {}
        for path, value in changes.items():
            part, field, index = paths.resolve(parts, path)
            values = changed.setdefault(part, parts[part].field_values())
            if index is not None:
                spec = parts[part].specs()[field]
                value = paths.with_entry(spec, values[field], index, value, path)
            values[field] = value
        parts |= {name: type(parts[name]).build(values, name) for name, values in changed.items()}
        tables: dict[str, Any] = {name: parts.get(name) for name in _RESERVED[:4]}
        return Scenario(**tables, effectors={name: parts[name] for name in self.effectors})

    def replace(self, **parts: Any) -> "Scenario":
        """A copy with another `run`, `hub`, `initial`, `gravity` or `effectors`."""
        current = {name: getattr(self, name) for name in _RESERVED[:5]}
        return Scenario(**current | parts)

    def parameters(self) -> dict[str, Any]:
        """Every physical number by its path. Each can be swept and differentiated."""
        return {
            f"{name}.{field}": self.get(f"{name}.{field}")
            for name, part in parts_of(self).items()
            for field, spec in part.specs().items()
            if isinstance(spec, Number) and not isinstance(spec, Setting)
            if getattr(part, field) is not None
        }

    def unit(self, path: str) -> str:
        """The SI unit of the parameter at a path; empty for a pure number."""
        part, field, _ = paths.resolve(parts_of(self), path)
        return parts_of(self)[part].specs()[field].unit

    def _view(self) -> View:
        rows = []
        for name, part in parts_of(self).items():
            label, specs = f"{name} ({type(part).__name__})", part.specs()
            for key, value in part.field_values().items():
                if value is not None:
                    rows.append([label, key, brief(value), specs[key].unit])
                    label = ""
        return View("Scenario", ("Part", "Key", "Value", "Unit"), rows)


def parts_of(scenario: Scenario) -> dict[str, Any]:
    """The components, by the first word of their paths."""
    tables = {name: getattr(scenario, name) for name in _RESERVED[:4]}
    return {name: part for name, part in tables.items() if part is not None} | {
        **scenario.effectors
    }


def build_model(scenario: Scenario) -> Model:
    return Model(scenario.hub, scenario.initial, scenario.gravity, scenario.effectors)


def _type_problems(scenario: Scenario) -> Iterator[Problem]:
    expected = [
        ("run", scenario.run, Run, "a vmsim.Run"),
        ("hub", scenario.hub, Hub, "a vmsim.Hub"),
        ("initial", scenario.initial, Initial, "a vmsim.Initial"),
        ("gravity", scenario.gravity, AbstractGravity | None, "a gravity field, or None"),
        *(
            (f"effectors.{n}", e, AbstractEffector, "an effector")
            for n, e in scenario.effectors.items()
        ),
    ]
    for place, part, kind, wanted in expected:
        if not isinstance(part, kind):
            yield Problem(place, f"is a {type(part).__name__}. Give {wanted}.")


def _name_problems(scenario: Scenario) -> Iterator[Problem]:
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
                yield Problem(f"{place}.tank", reason, tank)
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


def _start_problems(scenario: Scenario) -> Iterator[Problem]:
    initial, gravity = scenario.initial, scenario.gravity
    if is_traced((initial, gravity)) or np.ndim(initial.position) != 1:
        return
    for name in ("velocity", "omega") if scenario.hub.fixed else ():
        if np.any(value := getattr(initial, name)):
            reason = "moves a hub that is fixed. Leave it out, or set hub.fixed = false."
            yield Problem(f"initial.{name}", reason, value)
    if gravity is not None and (fault := gravity.fault_at(np.asarray(initial.position))):
        yield Problem("initial.position", fault, initial.position)
