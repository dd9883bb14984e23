"""What an integrator needs of a system: smooth motion between switches."""

import abc
from typing import Any

import equinox as eqx
from jax import Array


class AbstractSystem(eqx.Module):
    """`state` is a pytree of floats that move continuously; `held` changes only at switches."""

    @abc.abstractmethod
    def start(self) -> tuple[Any, Any]:
        """`state` and `held` at time zero, before any switch."""

    @abc.abstractmethod
    def derivative(self, time: Array, state: Any, held: Any) -> Any: ...

    @abc.abstractmethod
    def schedule(self, time: Array, state: Any, held: Any) -> Array:
        """The next time of each scheduled switch."""

    @abc.abstractmethod
    def conditions(self, time: Array, state: Any, held: Any) -> Array:
        """Numbers that each cause a switch when they fall through zero."""

    @abc.abstractmethod
    def condition_rates(self, time: Array, state: Any, held: Any) -> Array: ...

    @abc.abstractmethod
    def switch(self, due: Array, time: Array, state: Any, held: Any) -> tuple[Any, Any]:
        """Make the switch marked in `due`, which runs over the schedule and then the conditions."""
