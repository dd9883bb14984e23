"""The two ways to run a batch: machine code of its own on a processor, or XLA."""

import functools
import threading
import warnings
from collections.abc import Mapping
from typing import Any

import equinox as eqx
import jax
import numpy as np

from vmsim.errors import InputError, Problem
from vmsim.maths.lanes import map_in_lanes
from vmsim.native.graph import UnsupportedError
from vmsim.native.stages import NativeBatch
from vmsim.parameters.specs import read_argument
from vmsim.parameters.words import Choice
from vmsim.simulation.failures import Verdict
from vmsim.simulation.integrate import OVER_TIME
from vmsim.simulation.scenario import Scenario
from vmsim.simulation.simulate import run_with_verdict
from vmsim.simulation.trajectory import Trajectory

Inputs = Mapping[str, np.ndarray]

_CHOICE = Choice(options=("auto", "native", "xla"))
_compiling = threading.Lock()


class Backend:
    """It can be pickled, and called from several threads with batches of one size."""

    def __init__(self, scenario: Scenario, inputs: Inputs, lanes: int, wanted: str) -> None:
        self.scenario, self._probe = scenario, _most_varied(inputs, lanes)
        self.name, self.reason = "native", "The run's loop has only operations that it compiles."
        wanted = read_argument("backend", wanted, _CHOICE)
        if wanted == "xla":
            self.name, self.reason = "xla", "It was asked for."
        elif wanted == "auto" and (device := jax.default_backend()) != "cpu":
            self.name, self.reason = "xla", f"JAX's default device is a {device.upper()}."
        elif isinstance(self._native, UnsupportedError):
            self.name, self.reason = "xla", f"The run's loop {self._native}."
            if wanted == "native":
                reason = f'cannot be used. {self.reason} Leave it out, or give "xla".'
                raise InputError(Problem("backend", reason, wanted))

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_native"}

    def __call__(self, inputs: Inputs, count: int) -> tuple[Trajectory, Verdict]:
        """Only the first `count` runs are wanted."""
        if self.name == "native":
            try:
                if isinstance(self._native, UnsupportedError):  # On a worker of another kind.
                    raise self._native
                return self._native(inputs, count)
            except UnsupportedError as error:
                warnings.warn(f"Some runs go to XLA, since their loop {error}.", stacklevel=1)
        with _compiling:  # Otherwise each thread would compile its own copy.
            program = _run_many.lower(self.scenario, inputs).compile()  # pyright: ignore[reportFunctionMemberAccess]
        return program(self.scenario, inputs)

    @functools.cached_property
    def _native(self) -> NativeBatch | UnsupportedError:
        try:
            with _compiling:
                return NativeBatch(_run_one, OVER_TIME, self.scenario, self._probe)
        except UnsupportedError as error:
            return error


def _run_one(scenario: Scenario, values: Inputs) -> tuple[Trajectory, Verdict]:
    return run_with_verdict(scenario.set(values))


# XLA otherwise uses only half of a 512-bit vector unit.
@eqx.filter_jit(compiler_options={"xla_cpu_prefer_vector_width": 512})  # pyright: ignore[reportCallIssue]
def _run_many(scenario: Scenario, inputs: Inputs) -> tuple[Trajectory, Verdict]:
    return map_in_lanes(functools.partial(_run_one, scenario), inputs)


def _most_varied(inputs: Inputs, count: int) -> Inputs:
    """So many runs, first those in which an input is at its least or its greatest."""
    tables = [values.reshape(len(values), -1) for values in inputs.values()]
    extremes = [pick(table, 0) for table in tables for pick in (np.argmin, np.argmax)]
    spread = np.linspace(0, len(tables[0]) - 1, count).astype(int)
    rows = np.append(np.unique(np.concatenate(extremes)), spread)[:count]
    return {path: values[rows] for path, values in inputs.items()}
