"""The objective and the constraints, as one vector of numbers with limits."""

import hashlib
import inspect
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.errors import InputError, Problem
from vmsim.parameters.specs import Number, read_argument
from vmsim.scenario.scenario import Scenario
from vmsim.simulation.simulate import shapes_of
from vmsim.simulation.trajectory import Trajectory
from vmsim.studies.derivatives.jacobians import traced_shapes

Quantity = str | Callable[..., Any]
"""An output's or an event's name; or a function of the trajectory, and perhaps of the scenario."""


@dataclass(frozen=True)
class Constraint:
    """Limits on every number of a quantity.

    An output is limited at the end of the run, or with `throughout` at every sample, and its
    limits may carry a unit. `name` is for messages.
    """

    quantity: Quantity
    _: KW_ONLY
    equals: Any = None
    at_least: Any = None
    at_most: Any = None
    throughout: bool = False
    name: str | None = None


class Goals:
    """Row 0 is the objective, and the constraints' numbers follow.

    Two are equal if they compute the same, so a search with new limits compiles nothing, and one
    whose functions read a changed variable does not reuse the old program.
    """

    def __init__(self, scenario: Scenario, objective: Quantity, constraints: Any) -> None:
        listed = list(constraints) if isinstance(constraints, Iterable) else [constraints]
        if not all(isinstance(constraint, Constraint) for constraint in listed):
            reason = "are not all Constraints. Give a list like [Constraint(apogee, equals=7.5e6)]."
            raise InputError(Problem("constraints", reason))
        self.goals: list[Constraint] = [Constraint(objective), *listed]
        self.names: list[str] = []
        self.units: list[str] = []
        self.shapes: list[tuple[int, ...]] = []
        shapes, limits = shapes_of(scenario), []
        for index, goal in enumerate(self.goals):
            self._describe(goal, f"constraint {index}" if index else "objective", shapes, scenario)
            if index:
                limits.append(_limits(goal, self.names[-1], self.units[-1], self.shapes[-1]))
            elif np.prod(self.shapes[0]) != 1:
                reason = f"has the shape {self.shapes[0]}. Give one number, such as a component."
                raise InputError(Problem(f"The objective, {self.names[0]},", reason))
        self.low, self.high = np.concatenate([[[-np.inf], [np.inf]], *limits], 1)
        self.owner = np.repeat(np.arange(len(self.goals)), [int(np.prod(s)) for s in self.shapes])
        """For each row, the index of its goal."""
        program = jax.jit(lambda *arguments: self(*arguments)).lower(shapes, scenario).as_text()
        self._digest = hashlib.sha256(program.encode()).digest()

    def __call__(self, trajectory: Trajectory, scenario: Scenario) -> Array:
        return jnp.concatenate([_value(g, trajectory, scenario).ravel() for g in self.goals])

    def __hash__(self) -> int:
        return hash(self._digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Goals) and self._digest == other._digest

    def against_limit(self, row: int, value: Any) -> str:
        """A constraint's number beside what was asked of it."""
        low, high, goal = self.low[row], self.high[row], self.owner[row]
        place = np.unravel_index(row - np.searchsorted(self.owner, goal), self.shapes[goal])
        name = self.names[goal] + (f"[{','.join(map(str, place))}]" if place else "")
        word, limit = ("at least ", low) if value - low < high - value else ("at most ", high)
        unit = f" {self.units[goal]}".rstrip()
        return f"{name} is {value:.7g}{unit} and must be {word * bool(low < high)}{limit:.7g}{unit}"

    def _describe(self, goal: Constraint, place: str, shapes: Trajectory, scenario: Any) -> None:
        quantity = goal.quantity
        if not isinstance(quantity, str) and not callable(quantity):
            reason = "is neither an output's name nor a function of the trajectory. Give one."
            raise InputError(Problem(place, reason, quantity))
        own = quantity if isinstance(quantity, str) else getattr(quantity, "__name__", "<")
        name = goal.name or (place if own.startswith("<") else own)
        self.shapes.append(traced_shapes(name, _value, goal, shapes, scenario).shape)
        self.names.append(f"{name} ({place})" if name in self.names[1:] else name)
        is_output = isinstance(quantity, str) and quantity not in shapes.events
        self.units.append(shapes.unit(own) if is_output else "s" * isinstance(quantity, str))


def _value(goal: Constraint, trajectory: Trajectory, scenario: Scenario) -> Array:
    quantity = goal.quantity
    if isinstance(quantity, str):
        if quantity in trajectory.events:
            return trajectory.events[quantity]
        return trajectory[quantity] if goal.throughout else trajectory[quantity][-1]
    arguments = inspect.signature(quantity).parameters.values()
    required = [a for a in arguments if a.default is a.empty and a.kind < a.VAR_POSITIONAL]
    value = quantity(trajectory, scenario) if len(required) > 1 else quantity(trajectory)
    leaves = value if isinstance(value, list | tuple) else [value]
    if not all(eqx.is_array_like(a) and jnp.result_type(a).kind in "fiu" for a in leaves):
        reason = (
            f"returns a {getattr(value, 'dtype', type(value).__name__)}. Return real numbers, "
            "and give a limit as the constraint's equals, at_least or at_most."
        )
        raise InputError(Problem(getattr(quantity, "__name__", "A function"), reason))
    return jnp.asarray(value, float)


def _limits(goal: Constraint, name: str, unit: str, shape: tuple[int, ...]) -> np.ndarray:
    if (goal.equals is None) == (goal.at_least is None and goal.at_most is None):
        reason = "has unclear limits. Give equals alone, or at_least, at_most or both."
        raise InputError(Problem(name, reason))
    ends = []
    for key, end in (("at_least", -np.inf), ("at_most", np.inf)):
        key = key if goal.equals is None else "equals"
        spec, given = Number(unit=unit, shape=None, infinite=key != "equals"), getattr(goal, key)
        value = end if given is None else read_argument(f"{name}: {key}", given, spec)
        try:
            ends.append(np.broadcast_to(value, shape).ravel())
        except ValueError:
            reason = f"has the wrong shape. Give one number, or the shape {shape}."
            raise InputError(Problem(f"{name}: {key}", reason, value)) from None
    if (ends[0] > ends[1]).any():
        reason = "is above at_most, so nothing can meet both. Swap them."
        raise InputError(Problem(f"{name}: at_least", reason, goal.at_least))
    return np.array(ends)
