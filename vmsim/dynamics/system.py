"""What an integrator needs of a system: smooth motion between switches."""

import abc
from typing import Any

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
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
        """The next time of each scheduled switch. Of those that coincide, the first goes first."""

    @abc.abstractmethod
    def conditions(self, time: Array, state: Any, held: Any) -> Array:
        """Numbers that each cause a switch when they fall through zero."""

    @abc.abstractmethod
    def condition_rates(self, time: Array, state: Any, held: Any) -> Array: ...

    @abc.abstractmethod
    def switch(self, due: Array, time: Array, state: Any, held: Any) -> tuple[Any, Any]:
        """Make the switch marked in `due`, which runs over the schedule and then the conditions."""

    def relax(self, weight: Array, change: Any, time: Array, state: Any, held: Any) -> Any:
        """`(I - weight J)^-1 change`, for the stiff part J of the derivative's Jacobian.

        The weight and the change are complex.
        """
        return change

    def coasted(self, length: Array, state: Any) -> Any:
        """A guess at the state after this time, good enough to take J at."""
        return state

    def temper(self, length: Array, error: Any) -> Any:
        """The error of an implicit step of this length, as the tolerances should see it."""
        return error

    def late_switches(self) -> int:
        """How many entries at the end of its schedule wait for all else at their instant."""
        return 0

    def has_hooks(self) -> bool:
        """Whether `before_step` or `after_step` changes anything."""
        return False

    def before_step(self, length: Array, time: Array, state: Any, held: Any) -> tuple[Any, Any]:
        return state, held

    def after_step(self, length: Array, time: Array, state: Any, held: Any) -> tuple[Any, Any]:
        return state, held

    def noise_path(self) -> diffrax.AbstractPath | None:
        """The Brownian motion that drives it, if any."""
        return None

    def diffusion(self, increments: Any, time: Array, state: Any, held: Any) -> Any:
        """The state's change for these increments of the noise, in which it is linear."""
        raise NotImplementedError


def until_stopped(stop_times: Array, values: Any, after: Any) -> Any:
    """The values while every time is infinite; then `after`, a float or a pytree like them."""
    if not stop_times.size:
        return values
    after = jax.tree.map(lambda _: after, values) if isinstance(after, float) else after
    return jax.tree.map(lambda a, b: jnp.where((stop_times < jnp.inf).any(), a, b), after, values)
