"""What vmsim's own solvers share: a base class, and the term that they step."""

from collections.abc import Callable
from typing import Any, ClassVar

import diffrax
from jax import Array


class AbstractOneStep(diffrax.AbstractSolver):
    """It carries nothing from step to step. No sample is interpolated, so a straight line does."""

    term_structure: ClassVar[Any] = diffrax.AbstractTerm
    interpolation_cls: ClassVar[Any] = diffrax.LocalLinearInterpolation

    def init(self, terms: Any, t0: Any, t1: Any, y0: Any, args: Any) -> None:
        return None

    def func(self, terms: Any, t0: Any, y0: Any, args: Any) -> Any:
        return terms.vf(t0, y0, args)


class SystemTerm(diffrax.ODETerm):
    """Equations of a diagram on its flattened state. `args` are it and its discrete state."""

    unravel: Callable[[Array], Any]
