"""A line between two bodies."""

from collections.abc import Iterator
from typing import Any

import jax.numpy as jnp
from jax import Array

from vmsim.effectors.loads import Anchor
from vmsim.errors import Problem, suggest
from vmsim.maths.vectors import divide, dot, norm
from vmsim.objects.object import AbstractObject, Instant
from vmsim.parameters import fields
from vmsim.parameters.fields import Value
from vmsim.systems.block import Parts
from vmsim.systems.ports import Output


class Tether(AbstractObject):
    """A massless spring and damper between two anchors. It pulls, and never pushes."""

    ends: Any = fields.references('Two anchors, such as ["hook", "probe.eye"]')
    length: Value = fields.number("m", "When slack", at_least=0, input=True)
    stiffness: Value = fields.number("N/m", "Of the whole line", at_least=0)
    damping: Value = fields.number("N s/m", "Of the whole line", default=0.0, at_least=0)

    def problems_among(self, parts: Parts) -> Iterator[Problem]:
        anchors = [name for name, part in parts.items() if isinstance(part, Anchor)]
        if isinstance(self.ends, str) or len(self.ends) != 2:
            yield Problem("ends", "is not a pair. Name two anchors.", self.ends)
            return
        for name in (name for name in self.ends if name not in anchors):
            yield Problem(
                "ends",
                f'has "{name}", which is no anchor. {suggest(name, anchors, "Anchors here")}',
            )

    def reads(self) -> tuple[str, ...]:
        return tuple(f"{end}.{key}" for key in ("position", "velocity") for end in self.ends)

    def commands(self, now: Instant) -> dict[str, Any]:
        _, direction, tension = self._line(now)
        first, second = (f"{end}.force" for end in self.ends)
        return {first: tension * direction, second: -tension * direction}

    def outputs(self, now: Instant) -> dict[str, Any]:
        distance, _, tension = self._line(now)
        return {"distance": Output(distance, "m"), "tension": Output(tension, "N")}

    def _line(self, now: Instant) -> tuple[Array, Array, Array]:
        here, there, own_speed, other_speed = now.readings.values()
        distance = norm(there - here)
        direction, stretch = divide(there - here, distance), distance - self.length
        tension = self.stiffness * stretch + self.damping * dot(other_speed - own_speed, direction)
        return distance, direction, jnp.where((stretch > 0) & (tension > 0), tension, 0.0)
