"""Proportional and derivative control of a hub's attitude."""

import abc
from collections.abc import Iterator, Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.control import guidance
from vmsim.control.controller import AbstractController, Tick
from vmsim.effectors.appendages import ReactionWheel
from vmsim.effectors.loads import Force
from vmsim.errors import InputError, Problem, suggest
from vmsim.maths.solves import solve
from vmsim.maths.vectors import apply, apply_transpose, product
from vmsim.parameters import fields
from vmsim.parameters.fields import Value
from vmsim.parameters.words import as_names
from vmsim.systems.block import Parts
from vmsim.systems.ports import Output

_TRUE = {"attitude": "hub.attitude", "omega": "hub.omega", "velocity": "system.com_velocity"}
# It lets wheels whose axes do not span space give the part of a torque that they can.
_RIDGE = 1e-10


class AbstractAttitudeLoop(AbstractController):
    """It demands `kp e + kd (omega - wanted omega)`, for the error e that `aim` gives."""

    actuator: Any = fields.references("A force, a reaction wheel, or a list of wheels")
    kp: Value = fields.number("N m/rad", "One for all axes, or three", shape=None)
    kd: Value = fields.number("N m s/rad", "One for all axes, or three", shape=None)
    attitude: str | None = fields.text(
        "The output that it reads; the true one if left out", default=None
    )
    omega: str | None = fields.text(
        "The output that it reads; the true one if left out", default=None
    )

    @abc.abstractmethod
    def aim(self, attitude: Array, tick: Tick) -> guidance.Aim: ...

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        for key in ("kp", "kd", "max_torque"):
            if np.shape(value := getattr(self, key, 0.0)) not in ((), (3,)):
                yield Problem(key, "has the wrong shape. Give one number, or three.", value)

    def actuators(self) -> tuple[str, ...]:
        return as_names(self.actuator)

    def reads(self) -> tuple[str, ...]:
        return self.source("attitude"), self.source("omega")

    def source(self, key: str) -> str:
        """The output that a key names, or else the true one of the actuator's vehicle."""
        vehicle, dot, _ = self.actuators()[0].rpartition(".")
        return getattr(self, key) or f"{vehicle}{dot}{_TRUE[key]}"

    def reading(self, key: str, tick: Tick) -> Array:
        value, size = tick.readings[self.source(key)], 4 if key == "attitude" else 3
        if value.shape != (size,):
            reason = f"has the shape {value.shape}. Name an output of {size} numbers."
            raise InputError(Problem(f"{type(self).__name__}.{key}", reason, self.source(key)))
        return value

    def initial_memory(self) -> dict[str, Any]:
        return {"error": Output(np.zeros(3), "rad")}

    def demand(self, tick: Tick) -> tuple[Array, dict[str, Array]]:
        error, rate, memory = self.aim(self.reading("attitude", tick), tick)
        demand = self.kp * error + self.kd * (self.reading("omega", tick) - rate)
        return demand, memory | {"error": error}


class AbstractTorqueLoop(AbstractAttitudeLoop):
    max_torque: Value = fields.number(
        "N m",
        "About each of the hub's axes; unlimited if left out",
        default=None,
        shape=None,
        at_least=0,
    )

    def problems_among(self, parts: Parts) -> Iterator[Problem]:
        return torquer_problems(self.actuators(), parts)

    def drives(self, parts: Parts) -> tuple[str, ...]:
        return tuple(f"{name}.torque" for name in self.actuators())

    def update(self, tick: Tick) -> Any:
        demand, memory = self.demand(tick)
        return allocate(-demand, tick.actuators), memory

    def limit(self, commands: dict[str, Array], tick: Tick) -> dict[str, Array]:
        if self.max_torque is None:
            return commands
        torque = jnp.clip(torque_of(commands, tick.actuators), -self.max_torque, self.max_torque)
        return allocate(torque, tick.actuators)


class AttitudeHold(AbstractTorqueLoop):
    """It turns the hub to a target and keeps it there."""

    target: Value = fields.quaternion("The inertial axes if left out", input=True)

    def aim(self, attitude: Array, tick: Tick) -> guidance.Aim:
        return guidance.hold(attitude, self.target)


class AttitudeSlew(AbstractTorqueLoop):
    """It holds the first attitude, turns smoothly to a target in a set time, and holds that."""

    target: Value = fields.quaternion("The inertial axes if left out")
    start: Value = fields.number("s", "Of the turn", default=0.0, at_least=0)
    duration: Value = fields.number("s", "Of the turn", above=0)

    def initial_memory(self) -> dict[str, Any]:
        return super().initial_memory() | {"origin": np.array([1.0, 0, 0, 0])}

    def aim(self, attitude: Array, tick: Tick) -> guidance.Aim:
        return guidance.slew(attitude, self.target, self.start, self.duration, tick)


class VelocityPointing(AbstractTorqueLoop):
    """It keeps one of the hub's axes along the velocity, and damps the roll about it."""

    axis: Value = fields.direction("In the hub", default=(0.0, 0.0, 1.0))
    velocity: str | None = fields.text(
        "The output that it reads; that of the center of mass if left out", default=None
    )

    def reads(self) -> tuple[str, ...]:
        return *super().reads(), self.source("velocity")

    def initial_memory(self) -> dict[str, Any]:
        return super().initial_memory() | {"heading": np.zeros(3)}

    def aim(self, attitude: Array, tick: Tick) -> guidance.Aim:
        return guidance.along(attitude, self.axis, self.reading("velocity", tick), tick)


def torquer_problems(names: tuple[str, ...], parts: Parts) -> Iterator[Problem]:
    fit = [name for name, part in parts.items() if isinstance(part, Force | ReactionWheel)]
    for name in names:
        if name not in fit:
            reason = f"is neither a force nor a reaction wheel. {suggest(name, fit, 'Those here')}"
            yield Problem("actuator", reason, name)
        elif len(names) > 1 and isinstance(parts[name], Force):
            yield Problem(
                "actuator", "lists a force among others. Give one force, or wheels.", names
            )


def allocate(torque: Array, actuators: Parts) -> dict[str, Array]:
    """Wheels share it with the least sum of squares. Their motors' reactions turn the hub."""
    paths = [f"{name}.torque" for name in actuators]
    if (axes := _wheel_axes(actuators)) is None:
        return {paths[0]: torque}
    if len(axes) < 3:
        gram = product(axes, axes.T) + _RIDGE * np.eye(len(axes))
        efforts = solve(gram, apply(axes, torque)[:, None])[:, 0]
    else:
        gram = product(axes.T, axes) + _RIDGE * np.eye(3)
        efforts = apply(axes, solve(gram, torque[:, None])[:, 0])
    return dict(zip(paths, -efforts, strict=True))


def torque_of(commands: Mapping[str, Array], actuators: Parts) -> Array:
    efforts = jnp.array([commands[f"{name}.torque"] for name in actuators])
    axes = _wheel_axes(actuators)
    return efforts[0] if axes is None else -apply_transpose(axes, efforts)


def _wheel_axes(actuators: Parts) -> Array | None:
    wheels = [part.axis for part in actuators.values() if isinstance(part, ReactionWheel)]
    return jnp.array(wheels) if wheels else None
