"""What vmsim's own solvers share."""

from typing import Any, ClassVar

import diffrax


class AbstractOneStep(diffrax.AbstractSolver):
    """It carries nothing from step to step. No sample is interpolated, so a straight line does."""

    term_structure: ClassVar[Any] = diffrax.AbstractTerm
    interpolation_cls: ClassVar[Any] = diffrax.LocalLinearInterpolation

    def init(self, terms: Any, t0: Any, t1: Any, y0: Any, args: Any) -> None:
        return None

    def func(self, terms: Any, t0: Any, y0: Any, args: Any) -> Any:
        return terms.vf(t0, y0, args)
