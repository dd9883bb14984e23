"""A scenario: a vehicle, its surroundings, and how to run it."""

from collections.abc import Mapping
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np

from vmsim.dynamics.effector import AbstractEffector
from vmsim.dynamics.field import AbstractGravity
from vmsim.dynamics.hub import Hub, Initial
from vmsim.dynamics.model import Model
from vmsim.dynamics.snapshot import take_snapshot
from vmsim.environment.gravity import PointGravity
from vmsim.environment.orbit import Orbit
from vmsim.maths.vectors import apply
from vmsim.parameters.specs import Number, Setting
from vmsim.simulation import paths
from vmsim.simulation.consistency import TABLES, check
from vmsim.simulation.frozen import Frozen
from vmsim.simulation.run import Run
from vmsim.views import View, Viewable, brief

SET_BY_ORBIT = ("initial.position", "initial.velocity")


class Scenario(Viewable, eqx.Module):
    """Everything that defines a run. It is a pytree whose leaves are the physical numbers."""

    run: Run
    hub: Hub
    initial: Initial
    gravity: AbstractGravity | None
    orbit: Orbit | None
    effectors: Mapping[str, AbstractEffector]

    def __init__(
        self,
        *,
        run: Run,
        hub: Hub,
        initial: Initial | None = None,
        gravity: AbstractGravity | None = None,
        orbit: Orbit | None = None,
        effectors: Mapping[str, AbstractEffector] | None = None,
    ) -> None:
        self.run, self.hub, self.gravity, self.orbit = run, hub, gravity, orbit
        self.initial = Initial() if initial is None else initial
        self.effectors = Frozen(effectors or {})
        check(self)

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
        tables: dict[str, Any] = {name: parts.get(name) for name in TABLES}
        return Scenario(**tables, effectors={name: parts[name] for name in self.effectors})

    def replace(self, **parts: Any) -> "Scenario":
        """A copy with another `run`, `hub`, `initial`, `gravity`, `orbit` or `effectors`."""
        current = {name: getattr(self, name) for name in (*TABLES, "effectors")}
        return Scenario(**current | parts)

    def parameters(self) -> dict[str, Any]:
        """Every physical number by its path. Each can be swept and differentiated."""
        return {
            f"{name}.{field}": self.get(f"{name}.{field}")
            for name, part in parts_of(self).items()
            for field, spec in part.specs().items()
            if isinstance(spec, Number) and not isinstance(spec, Setting)
            if getattr(part, field) is not None
            if self.orbit is None or f"{name}.{field}" not in SET_BY_ORBIT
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
    tables = {name: getattr(scenario, name) for name in TABLES}
    return {name: part for name, part in tables.items() if part is not None} | {
        **scenario.effectors
    }


def build_model(scenario: Scenario) -> Model:
    open_system = scenario.run.mass_flow == "momentum"
    model = Model(scenario.hub, scenario.initial, scenario.gravity, scenario.effectors, open_system)
    if scenario.orbit is None:
        return model
    assert isinstance(scenario.gravity, PointGravity)
    position, velocity = scenario.orbit.state(scenario.gravity)
    start = take_snapshot(model, jnp.zeros(()), *model.start())
    initial = model.initial.replace_unchecked(
        position=position - apply(start.dcm_NB, start.center()),
        velocity=velocity - apply(start.dcm_NB, start.center_velocity()),
    )
    return eqx.tree_at(lambda model: model.initial, model, initial)
