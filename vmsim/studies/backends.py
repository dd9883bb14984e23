"""The two ways to run a sweep's batches: native code on a processor, or XLA on any device."""

import functools
import math
import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
import psutil
from jax.extend.core import jaxpr_as_fun

from vmsim.compiler import backends
from vmsim.compiler.batching import map_in_lanes
from vmsim.compiler.call import compile_calls
from vmsim.compiler.waiting import waiting
from vmsim.compiler.wrappers import folding, remembered
from vmsim.errors import VmsimError
from vmsim.scenario.scenario import Scenario
from vmsim.simulation.diagnostics import Diagnostics
from vmsim.simulation.simulate import finished, run_unfinished
from vmsim.simulation.trajectory import Trajectory

Inputs = Mapping[str, np.ndarray]

# Runs in a batch. A processor gains nothing beyond 32, and a GPU needs thousands.
_CPU_LANES, _GPU_LANES = 32, 8192
# Computing the outputs takes about this many times their own size.
_WORKING_COPIES = 8
_CPU_BUDGET = 2**29


def count_runs(inputs: Inputs) -> int:
    return len(next(iter(inputs.values())))


class Placement(NamedTuple):
    """How a machine runs a sweep."""

    backend: str
    reason: str
    lanes: int
    """The runs in a batch."""
    is_on_cpu: bool


class Runner:
    """The machine that calls it chooses its back end. Threads may share it."""

    def __init__(self, scenario: Scenario, inputs: Inputs, run_bytes: int, wanted: str) -> None:
        self._scenario, self._run_bytes, self._wanted = scenario, run_bytes, wanted
        self._runs, self._first = count_runs(inputs), {p: rows[:1] for p, rows in inputs.items()}
        self._lock = threading.Lock()
        self._chosen: tuple[Placement, Callable[[Inputs], Any]] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None, "_chosen": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def placement(self) -> Placement:
        return self._choice()[0]

    def __call__(self, inputs: Inputs) -> tuple[Trajectory, Diagnostics]:
        """The first runs, as many as a batch takes, in NumPy's arrays."""
        placement, program = self._choice()
        # A short batch repeats its last run, so that every batch is the same program.
        rows = np.minimum(np.arange(placement.lanes), count_runs(inputs) - 1)
        try:
            results = jax.device_get(program({path: own[rows] for path, own in inputs.items()}))
        except jax.errors.JaxRuntimeError as error:
            if not _lacks_memory(error):
                raise
            with self._lock:
                if self._chosen is not None and self._chosen[0] is placement:
                    self._chosen = self._with_xla(placement.reason, placement.lanes // 2)
            return self(inputs)
        return finished(self._scenario, *results), results[1]

    def _choice(self) -> tuple[Placement, Callable[[Inputs], Any]]:
        with self._lock:
            self._chosen = self._chosen or self._choose()
            return self._chosen

    def _choose(self) -> tuple[Placement, Callable[[Inputs], Any]]:
        device, most = self._device(), 2 ** math.ceil(math.log2(self._runs))
        fitting = max(1, _budget(device) // (_WORKING_COPIES * self._run_bytes))
        lanes = min(most, 2 ** int(math.log2(fitting)))
        if device.platform != "cpu":
            reason = f"JAX's default device is a {device.platform.upper()}."
            return self._with_xla(reason, min(lanes, _GPU_LANES))
        if self._wanted == "xla":
            return self._with_xla(backends.ASKED_FOR.reason, min(lanes, _CPU_LANES))
        trace = jax.make_jaxpr(
            jax.vmap(functools.partial(_run_one, self._scenario)), return_shape=True
        )
        with backends.use_backend(self._wanted), folding(Scenario):
            program, shapes = trace(self._example(lanes := min(lanes, _CPU_LANES)))
            compile_calls(program)
        name, reason = backends.last_backend() or backends.NATIVE
        if name == "xla":
            return self._with_xla(reason, lanes)

        def run(inputs: Inputs) -> Any:
            with jax.default_device(device):
                results = jaxpr_as_fun(program)(*jax.tree.leaves(inputs))
            return jax.tree.unflatten(jax.tree.structure(shapes), results)

        return Placement(name, reason, lanes, is_on_cpu=True), run

    def _with_xla(self, reason: str, lanes: int) -> tuple[Placement, Callable[[Inputs], Any]]:
        """With as many of these lanes as fit in the device's memory."""
        device = self._device()
        while lanes:
            with backends.use_backend("xla"), jax.default_device(device), waiting("Compiling"):
                try:
                    program = _compiled(self._scenario, self._example(lanes), str(device))
                    excess = _working_bytes(program) / _budget(device)
                except jax.errors.JaxRuntimeError as error:
                    if not _lacks_memory(error):
                        raise
                    program, excess = None, 2.0
            if program is not None and (excess <= 1 or lanes == 1):
                placement = Placement("xla", reason, lanes, device.platform == "cpu")
                return placement, functools.partial(program, self._scenario)
            lanes = max(lanes >> math.ceil(math.log2(excess)), lanes > 1)
        raise VmsimError("One run does not fit in the device's memory. Lengthen run.sample.")

    def _device(self) -> Any:
        with backends.use_backend(self._wanted):
            return backends.device_for(self._runs)

    def _example(self, lanes: int) -> Inputs:
        return {path: np.repeat(row, lanes, 0) for path, row in self._first.items()}


def _run_one(scenario: Scenario, values: Inputs) -> tuple[Any, Diagnostics]:
    return run_unfinished(scenario.set(values))


@remembered
def _compiled(scenario: Scenario, inputs: Inputs, device: str) -> Any:
    """For the default device, whose name this is."""

    # XLA otherwise uses only half of a 512-bit vector unit.
    @eqx.filter_jit(compiler_options={"xla_cpu_prefer_vector_width": 512})  # pyright: ignore[reportCallIssue]
    def run_many(scenario: Scenario, inputs: Inputs) -> Any:
        return map_in_lanes(functools.partial(_run_one, scenario), inputs)

    return run_many.lower(scenario, inputs).compile()  # pyright: ignore[reportFunctionMemberAccess]


def _working_bytes(program: Any) -> int:
    sizes = program.compiled.memory_analysis()
    return sizes.temp_size_in_bytes + sizes.output_size_in_bytes if sizes else 0


def _budget(device: Any) -> int:
    if device.platform == "cpu":
        return min(_CPU_BUDGET, psutil.virtual_memory().total // 16)
    return (device.memory_stats() or {}).get("bytes_limit", 2**32) // 2


def _lacks_memory(error: Exception) -> bool:
    return "RESOURCE_EXHAUSTED" in str(error)
