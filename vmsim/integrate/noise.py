"""Brownian motion that any solver can take up at any time, and its term in the equations."""

import math
from collections.abc import Callable
from typing import Any

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.maths.random import normal, stream
from vmsim.maths.vectors import apply


class Brownian(diffrax.AbstractPath):
    """Named Wiener processes, exact at multiples of `cell` and straight between.

    diffrax's own tree depends on the run's length and takes some twenty draws for each step.
    """

    seed: Array
    sources: tuple[tuple[str, int], ...] = eqx.field(static=True)
    """Each name, with its number of components."""
    cell: Array
    cells: int = eqx.field(static=True)
    """The most that one step touches."""

    @property
    def t0(self) -> float:  # pyright: ignore[reportIncompatibleVariableOverride]
        return 0.0

    @property
    def t1(self) -> float:  # pyright: ignore[reportIncompatibleVariableOverride]
        return math.inf

    def evaluate(self, t0: Any, t1: Any = None, left: bool = True) -> Array:
        """Return a step's increments. Their derivative by either end is the rate after it."""
        ends = jnp.array([t0, t1], float) / self.cell
        within = jnp.floor(jax.lax.stop_gradient(ends) + 1e-6)[:, None]
        cells = within.min() + np.arange(self.cells)
        covered = jnp.where(cells == within, ends[:, None] - cells, cells < within)
        fractions = (covered[1] - covered[0]) * jnp.sqrt(self.cell)
        draws = [normal(stream(self.seed, name), cells, count) for name, count in self.sources]
        return (fractions[:, None] * jnp.concatenate(draws, 1)).sum(0)

    def by_source(self, increments: Array) -> dict[str, Array]:
        names, counts = zip(*self.sources, strict=True)
        return dict(zip(names, jnp.split(increments, np.cumsum(counts)[:-1]), strict=True))


class NoiseTerm(diffrax.AbstractTerm):
    """Like `diffrax.ControlTerm`, without the library call that would split the loop's kernel."""

    diffusion: Callable[[Array, Any, Array, Any], Array]
    """Of the increments, the time, the state and the arguments."""
    path: diffrax.AbstractPath

    def vf(self, t: Any, y: Any, args: Any) -> Array:
        zero = jnp.zeros_like(jax.eval_shape(self.path.evaluate, t, t))
        return jax.jacfwd(self.diffusion)(zero, t, y, args)

    def contr(self, t0: Any, t1: Any, **kwargs: Any) -> Array:
        return self.path.evaluate(t0, t1)

    def prod(self, vf: Any, control: Any) -> Array:
        return apply(vf, control)

    def vf_prod(self, t: Any, y: Any, args: Any, control: Any) -> Array:
        return self.diffusion(control, t, y, args)
