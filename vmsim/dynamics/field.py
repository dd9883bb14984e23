"""What the dynamics need to know of gravity."""

import abc
from typing import Any

import numpy as np
from jax import Array

from vmsim.parameters.component import AbstractComponent


class AbstractGravity(AbstractComponent):
    """An acceleration field. Positions and results are inertial, with any leading axes."""

    @abc.abstractmethod
    def at(self, position: Array) -> Array:
        """The acceleration at a position."""

    @property
    def varies_over_vehicle(self) -> bool:
        """Whether each body feels the field at its own center, not at the system's."""
        return False

    def torque(self, position: Array, inertia: Array) -> Array | None:
        """The torque on a body with this center and this inertia about it."""
        return None

    def fault_at(self, position: np.ndarray) -> str | None:
        """Why a run cannot start at this position, and the remedy."""
        return None

    def outputs(self, position: Array, velocity: Array) -> dict[str, Any]:
        """What it adds to a trajectory, from the motion of the system's center of mass."""
        return {}
