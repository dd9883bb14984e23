"""A scenario: a vehicle, its surroundings, and how to run it."""

from collections.abc import Mapping, Sequence
from typing import Any

import equinox as eqx
import numpy as np

from vmsim.contact.ground import Ground
from vmsim.contact.materials import Contact
from vmsim.coupling.controller import AbstractController
from vmsim.coupling.object import AbstractObject
from vmsim.coupling.vehicle_member import whole_name
from vmsim.dynamics.effector import AbstractEffector
from vmsim.dynamics.field import AbstractGravity
from vmsim.dynamics.hub import Hub, Initial
from vmsim.dynamics.model import Model
from vmsim.environment.orbit import Orbit
from vmsim.errors import InputError, Problem
from vmsim.fluids.air import Air
from vmsim.fluids.home import Home
from vmsim.fluids.water import Water
from vmsim.parameters.frozen import Frozen
from vmsim.parameters.specs import Data, Number, Seed, Setting, read_argument
from vmsim.parameters.words import Reference, as_names
from vmsim.simulation import paths
from vmsim.simulation.checks.stages import check
from vmsim.simulation.craft import Vehicle, crafts_of, model_of
from vmsim.simulation.noise import Noise
from vmsim.simulation.parts import GROUPS, TABLES, from_parts, parts_of
from vmsim.simulation.run import Run
from vmsim.views import View, Viewable, brief


class Scenario(Viewable, eqx.Module):
    """Everything that defines a run. It is a pytree whose leaves are the physical numbers.

    One with `objects` may leave out the `hub`, and then has no vehicle of its own.
    """

    run: Run
    hub: Any
    initial: Any
    gravity: AbstractGravity | None
    water: Water | None
    air: Air | None
    home: Home | None
    ground: Ground | None
    contact: Contact | None
    orbit: Orbit | None
    effectors: Mapping[str, AbstractEffector]
    controllers: Mapping[str, AbstractController]
    objects: Mapping[str, Any]
    noise: Noise | None
    """It is there whenever something is noisy."""
    _links: tuple[tuple[str, tuple[str, ...]], ...] = eqx.field(static=True)

    def __init__(
        self,
        *,
        run: Run,
        hub: Hub | None = None,
        initial: Initial | None = None,
        gravity: AbstractGravity | None = None,
        water: Water | None = None,
        air: Air | None = None,
        home: Home | None = None,
        ground: Ground | None = None,
        contact: Contact | None = None,
        orbit: Orbit | None = None,
        effectors: Mapping[str, AbstractEffector] | None = None,
        controllers: Mapping[str, AbstractController] | None = None,
        objects: Mapping[str, AbstractObject | Vehicle] | None = None,
        links: Mapping[str, Sequence[str]] | None = None,
        noise: Noise | None = None,
    ) -> None:
        self.run, self.hub, self.gravity, self.orbit = run, hub, gravity, orbit
        self.water, self.air, self.home = water, air, home
        self.ground, self.contact = ground, contact
        self.initial = Initial() if initial is None and hub is not None else initial
        self.effectors, self.controllers, self.objects = (
            Frozen(_by_name(*pair))
            for pair in zip(GROUPS, (effectors, controllers, objects), strict=True)
        )
        self._links = tuple(map(_read_link, _by_name("links", links).items()))
        self.noise = noise
        if noise is None and any(getattr(p, "noisy", False) for p in parts_of(self).values()):
            self.noise = Noise()
        check(self)

    @property
    def links(self) -> dict[str, tuple[str, ...]]:
        """Groups of objects that share a solver. "hub" stands for the scenario's own vehicle."""
        return dict(self._links)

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
        problems = []
        for name, values in changed.items():
            try:
                parts[name] = type(parts[name]).build(values, name)
            except InputError as error:
                problems += error.problems
        if problems:
            raise InputError(*problems)
        return Scenario(**from_parts(self, parts), links=self.links)

    def replace(self, **parts: Any) -> "Scenario":
        """A copy with other arguments of the constructor, such as `run` or `controllers`."""
        return Scenario(
            **{name: getattr(self, name) for name in (*TABLES, *GROUPS, "links")} | parts
        )

    def parameters(self) -> dict[str, Any]:
        """Every physical number by its path. Each can be swept and differentiated."""
        derived = set_by_orbits(self)
        return {
            f"{name}.{field}": self.get(f"{name}.{field}")
            for name, part in parts_of(self).items()
            for field, spec in part.specs().items()
            if isinstance(spec, Number) and not isinstance(spec, Setting | Seed | Data)
            if getattr(part, field) is not None and f"{name}.{field}" not in derived
        }

    def unit(self, path: str) -> str:
        """The SI unit of the parameter at a path; empty for a pure number."""
        part, field, _ = paths.resolve(parts_of(self), path)
        return parts_of(self)[part].specs()[field].unit

    def _view(self) -> View:
        rows = []
        for name, part in parts_of(self).items():
            label = f"{name} ({type(part).__name__})"
            for key, spec in paths.own_specs(part).items():
                if (value := getattr(part, key)) is not None:
                    rows.append([label, key, brief(value), spec.unit])
                    label = ""
        rows += [[f"{name} (link)", "", ", ".join(names), ""] for name, names in self._links]
        return View("Scenario", ("Part", "Key", "Value", "Unit"), rows)


def set_by_orbits(scenario: Scenario) -> list[str]:
    """The paths whose values follow from an orbit's elements."""
    return [
        whole_name(name, f"initial.{key}")
        for name, craft in crafts_of(scenario).items()
        if craft.orbit is not None
        for key in ("position", "velocity")
    ]


def build_model(scenario: Scenario) -> Model:
    """Of its own vehicle, with no input commanded from outside."""
    require_vehicle(scenario)
    return model_of(scenario, scenario)


def require_vehicle(scenario: Scenario) -> None:
    if scenario.hub is None:
        raise InputError(Problem("hub", "is left out, but this needs a vehicle. Give one."))


def _by_name(place: str, items: Any) -> Mapping[str, Any]:
    if not isinstance(items, Mapping | None):
        reason = f'is a {type(items).__name__}. Give a dict with a name for each: {{"name": ...}}.'
        raise InputError(Problem(place, reason))
    return items or {}


def _read_link(link: tuple[str, Any]) -> tuple[str, tuple[str, ...]]:
    names = read_argument(f"links.{link[0]}", link[1], Reference(several=True))
    return link[0], as_names(names)
