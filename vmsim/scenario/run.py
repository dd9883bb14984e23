"""How long a scenario runs, how it is integrated, and the seed of its noise."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import diffrax
import numpy as np

from vmsim import limits
from vmsim.compiler.tracing import is_traced
from vmsim.errors import Problem
from vmsim.integrate.radau import Radau5
from vmsim.integrate.solvers import SOLVERS
from vmsim.parameters import fields
from vmsim.parameters.component import AbstractComponent
from vmsim.parameters.fields import Value
from vmsim.parameters.specs import Number, Seed, Setting
from vmsim.parameters.units import BadValueError
from vmsim.parameters.words import Choice

_TOLERANCE, _IMPLICIT_TOLERANCE = 1e-11, 1e-8
_DEFAULT_INTERVALS = 200
SEED_PATH = "noise.seed"


@dataclass(frozen=True, kw_only=True)
class _Solver(Choice):
    def read(self, value: Any) -> Any:
        return value if isinstance(value, diffrax.AbstractSolver) else super().read(value)


@dataclass(frozen=True, kw_only=True)
class _Times(Setting):
    def read(self, value: Any) -> Any:
        times = super().read(value) if is_traced(value) else Number.read(self, value)
        if times.ndim != 1 or len(times) > limits.SAMPLES:
            raise BadValueError(f"has the wrong shape. Give a list of up to {limits.SAMPLES:,}.")
        return tuple(np.unique(times).tolist())


class Run(AbstractComponent):
    """The settings of a run. They have no derivatives, and cannot be swept."""

    duration: float = fields.setting("s", "The run starts at time zero")
    sample: float | None = fields.setting(
        "s", "Between outputs; a 200th of the duration if left out", default=None
    )
    sample_times: Any = fields.declare(
        _Times(
            unit="s",
            meaning="Of the outputs, in place of `sample`; the start and the end are added",
            shape=None,
            at_least=0,
        ),
        default=None,
        static=True,
    )
    solver: Any = fields.declare(
        _Solver(
            meaning="In Python, any diffrax solver too; implicit with a flexible body, else rk4 if "
            "there is a step, else dopri8",
            options=tuple(SOLVERS),
        ),
        default=None,
        static=True,
    )
    step: float | None = fields.setting("s", "The longest step of a fixed-step run", default=None)
    rtol: float | None = fields.setting(
        "", "Relative tolerance; 1e-11, or 1e-8 if implicit", default=None
    )
    atol: float | None = fields.setting(
        "", "Absolute tolerance; 1e-11, or 1e-8 if implicit", default=None
    )
    max_steps: int | None = fields.setting(
        "",
        "The most steps between two samples; sized from the run if left out",
        default=None,
        whole=True,
        at_most=limits.STEPS,
    )
    exchange: float | None = fields.setting(
        "s",
        "Between the ticks at which separate solvers trade values; their longest step if left out",
        default=None,
    )
    mass_flow: str = fields.choice("How draining enters the equations", "instantaneous", "momentum")

    def __hash__(self) -> int:
        return hash((self.duration, self.sample, self.step))  # A solver may hold arrays.

    def problems(self) -> Iterator[Problem]:
        if self.chosen_solver().term_structure is not diffrax.AbstractTerm:
            reason = 'needs its equations split into terms. Use one that takes one, such as "rk4".'
            yield Problem("solver", reason, type(self.solver).__name__)
        if self.step is None and not isinstance(
            self.chosen_solver(), diffrax.AbstractAdaptiveSolver
        ):
            reason = 'has no error estimate to choose steps by. Give a step, or use "dopri8".'
            yield Problem("solver", reason, self.solver)
        if self.step is not None and (self.rtol, self.atol) != (None, None):
            reason = "asks for fixed steps, but a tolerance asks for adaptive ones. Remove one."
            yield Problem("step", reason, self.step)
        if self.sample_times is not None and self.sample is not None:
            yield Problem("sample", "is given beside sample_times. Remove one.", self.sample)
        if self.sample_times and (last := self.sample_times[-1]) > self.duration:
            reason = f"ends before the sample time {last:g} s. Lengthen it, or drop that time."
            yield Problem("duration", reason, self.duration)
        for name, most in (("sample", limits.SAMPLES), ("step", limits.STEPS)):
            value = getattr(self, name)
            if value is not None and self.duration / value > most:
                least = self.duration / most
                reason = f"makes more than {most:,} {name}s. Make it at least {least:.3g} s."
                yield Problem(name, reason, value)

    def solver_or_default(self) -> Any:
        return self.solver or ("dopri8" if self.step is None else "rk4")

    def chosen_solver(self) -> diffrax.AbstractSolver:
        solver = self.solver_or_default()
        return SOLVERS[solver]() if isinstance(solver, str) else solver

    def tolerances(self) -> tuple[float, float]:
        """The relative and the absolute one."""
        usual = _IMPLICIT_TOLERANCE if isinstance(self.chosen_solver(), Radau5) else _TOLERANCE
        return self.rtol or usual, self.atol or usual

    def interval(self) -> float:
        """The longest time between two samples."""
        if self.sample_times is not None:
            return float(np.diff(self.times()).max())
        return min(self.sample or self.duration / _DEFAULT_INTERVALS, self.duration)

    def times(self) -> np.ndarray:
        """The sample times: multiples of `sample` or else `sample_times`, and the run's ends."""
        if self.sample_times is not None:
            return np.unique([0.0, *self.sample_times, self.duration])
        count = math.ceil(self.duration / self.interval() * (1 - 1e-12))
        return np.append(np.arange(count) * self.interval(), self.duration)

    def steps_per_sample(self) -> int:
        """How many equal fixed steps fill the longest time between two samples."""
        return 1 if self.step is None else math.ceil(self.interval() / self.step * (1 - 1e-9))

    def longest_step(self) -> float:
        """Of a fixed-step run. With uneven samples it need not lie in the longest interval."""
        assert self.step is not None
        spans = np.diff(self.times())
        return float((spans / np.ceil(spans / self.step * (1 - 1e-9))).max())


class Noise(AbstractComponent):
    """Each sensor and source of noise draws its own sequence, from this seed and its name."""

    seed: Value = fields.declare(
        Seed(meaning="Changing it compiles nothing", at_least=0, at_most=2**32 - 1), 0
    )
    step: float | None = fields.setting(
        "s",
        "Between the points of continuous noise; the shortest noisy solver's step if left out",
        default=None,
    )
