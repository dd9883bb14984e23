"""A vehicle's own parts, and the model that they make."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp

from vmsim.coupling.object import AbstractIntegrated
from vmsim.coupling.vehicle_member import MAIN
from vmsim.dynamics.equilibrium import settle
from vmsim.dynamics.hub import Initial
from vmsim.dynamics.model import Model
from vmsim.dynamics.snapshot import take_snapshot
from vmsim.maths.vectors import apply
from vmsim.parameters import fields
from vmsim.parameters.frozen import Frozen
from vmsim.parameters.specs import Nested
from vmsim.parameters.words import as_names

SURROUNDINGS: tuple[str, ...] = ("water", "air", "home")
"""A scenario's tables, besides gravity, that every vehicle's effectors may consult."""


class Vehicle(AbstractIntegrated):
    """Another vehicle in the same surroundings. Its paths and outputs begin with its name."""

    hub: Any = fields.declare(Nested(meaning="As `[hub]`"))
    initial: Any = fields.declare(Nested(meaning="As `[initial]`"), None)
    orbit: Any = fields.declare(Nested(meaning="As `[orbit]`"), None)
    effectors: Any = fields.declare(Nested(meaning="As `[effectors]`"), None)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "initial", Initial() if self.initial is None else self.initial)
        object.__setattr__(self, "effectors", Frozen(self.effectors or {}))


def crafts_of(scenario: Any) -> dict[str, Any]:
    """Everything with a hub and effectors, by name. The scenario stands for its own vehicle."""
    others = {name: part for name, part in scenario.objects.items() if isinstance(part, Vehicle)}
    return others if scenario.hub is None else {MAIN: scenario, **others}


def model_of(craft: Any, scenario: Any, settling: bool = True) -> Model:
    gravity, open_system = scenario.gravity, scenario.run.mass_flow == "momentum"
    shared = {key: part for key in SURROUNDINGS if (part := getattr(scenario, key)) is not None}
    model = Model(craft.hub, craft.initial, gravity, craft.effectors, open_system, shared)
    model = _in_orbit(model, craft.orbit, gravity)
    if not settling or not (names := as_names(craft.initial.settled)):
        return model
    settled = settle(model, names)
    model = eqx.tree_at(lambda m: m.settled, model, settled, is_leaf=lambda node: node is None)
    return _in_orbit(model, craft.orbit, gravity)  # Settling has moved the center of mass.


def _in_orbit(model: Model, orbit: Any, gravity: Any) -> Model:
    if orbit is None:
        return model
    position, velocity = orbit.state(gravity)
    start = take_snapshot(model, jnp.zeros(()), *model.start())
    initial = model.initial.replace_unchecked(
        position=position - apply(start.dcm_NB, start.center()),
        velocity=velocity - apply(start.dcm_NB, start.center_velocity()),
    )
    return eqx.tree_at(lambda model: model.initial, model, initial)
