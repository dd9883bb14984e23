"""One team's solver and its settings, as arrays."""

import math
from typing import Any, Self

import diffrax
import equinox as eqx
import numpy as np

from vmsim.simulation.radau import Radau5
from vmsim.simulation.run import Run

# The steps allowed beyond the fixed ones, and those whose states reverse mode keeps at a time.
_SPARE_PER_SAMPLE, _SPARE_PER_RUN = 2**15, 2**22
_STORED_PER_RUN, _MOST_STORED = 2**13, 2**13


class Solving(eqx.Module):
    names: tuple[str, ...] = eqx.field(static=True)
    """Of its vehicles and objects."""
    place: str = eqx.field(static=True)
    """The table that the settings come from."""
    solver: diffrax.AbstractSolver = eqx.field(static=True)
    duration: Any
    interval: Any
    """The longest time between two samples or ticks."""
    step: Any
    """None for adaptive steps."""
    longest_step: Any
    """Of the fixed steps that fill the times between the samples."""
    rtol: Any
    atol: Any
    max_steps: Any
    stored: Any
    """It has no numbers, and a row for each step whose state reverse mode keeps at a time."""
    noise_cell: Any
    """The time between the points of continuous noise; None if the team has none."""
    noise_cells: int = eqx.field(static=True)
    """The most that one step touches."""

    @classmethod
    def of(
        cls,
        run: Run,
        names: tuple[str, ...] = (),
        place: str = "run",
        interval: float | None = None,
        noise_cell: float | None = None,
    ) -> Self:
        """`interval` takes the place of the time between the run's samples."""
        longest = run.step and run.longest_step()
        if interval is not None:
            run = run.replace_unchecked(sample=interval, sample_times=None)
        samples, fixed = len(run.times()), run.steps_per_sample()
        most = run.max_steps or fixed + max(_SPARE_PER_SAMPLE, _SPARE_PER_RUN // samples)
        numbers = (run.duration, run.interval(), run.step, longest, *run.tolerances())
        return cls(
            names,
            place,
            run.chosen_solver(),
            *(number and np.float64(number) for number in numbers),
            max_steps=np.int64(most),
            stored=np.empty((min(fixed + _STORED_PER_RUN // samples + 8, _MOST_STORED), 0), bool),
            noise_cell=noise_cell and np.float64(noise_cell),
            noise_cells=math.ceil(run.step / noise_cell - 1e-6) + 1
            if run.step and noise_cell
            else 0,
        )

    def resizable(self) -> dict[str, Any]:
        return {f"stored_{self.place.encode().hex()}": self.stored}

    def is_explicit(self) -> bool:
        """Whether its steps are fixed and explicit, and so may be too long."""
        is_implicit = isinstance(self.solver, diffrax.AbstractImplicitSolver | Radau5)
        return self.step is not None and not is_implicit
