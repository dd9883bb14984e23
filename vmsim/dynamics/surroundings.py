"""What the dynamics need to know of the tables that all vehicles share."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

from jax import Array

from vmsim.dynamics.model import Model
from vmsim.dynamics.records import Output
from vmsim.parameters.component import AbstractComponent


class AbstractSurrounding(AbstractComponent):
    def outputs(
        self, time: Array, position: Array, surroundings: Mapping[str, Any]
    ) -> dict[str, Output]:
        """What it adds to a trajectory, from the inertial position of the hub's origin."""
        return {}


def surrounding_outputs(model: Model, time: Array, position: Array) -> dict[str, Output]:
    outputs = OrderedDict()
    for _, part in sorted(model.surroundings.items()):
        outputs |= part.outputs(time, position, model.around())
    return outputs
