"""A traced function in stages: its costly loops, and what lies before, between and after them.

XLA runs the latter, which are a small share of the work and may hold any operation.
"""

import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal

from vmsim.maths.jaxprs import CALLS
from vmsim.maths.lanes import map_in_lanes
from vmsim.maths.tracing import pruned
from vmsim.native.kernel import Kernel
from vmsim.native.memory import Memory
from vmsim.runtime import quick_to_compile

Function = Callable[[Any, Any], Any]
"""Of what all runs share, and of one run's own values."""

_compiling = threading.Lock()


class NativeBatch:
    """`jax.vmap(function, (None, 0))(shared, batch)`, for a function whose cost is in `scan`s.

    Args:
        scope: The `jax.named_scope` around each of those.
        probe: A batch that shows which of the loops' constants differ between runs. If a later one
            shows more, it gets code of its own.

    Raises:
        UnsupportedError: If a loop cannot be compiled in this way.
    """

    def __init__(self, function: Function, scope: str, shared: Any, probe: Any) -> None:
        arrays, rest = eqx.partition(shared, eqx.is_array)
        leaves, form = jax.tree.flatten((arrays, jax.tree.map(lambda rows: rows[0], probe)))
        avals, (others, other_form) = tuple(map(jax.typeof, leaves)), jax.tree.flatten(rest)
        self._stages = _stages(function, scope, form, avals, other_form, tuple(others))
        self._shared, self._probes, self.kernels = jax.tree.leaves(arrays), [], []
        results: list[Any] = []
        for memory, kernel in zip(self._stages.memories, self._stages.kernels, strict=True):
            operands = self._stages.run(self._shared, probe, results)
            self._probes.append(memory.constants(operands))
            self.kernels.append(kernel(memory.pattern(self._probes[-1])))
            self.kernels[-1].compiled()
            # Zeros stand in for its results, which may at worst cost a later loop a second compile.
            runs = len(jax.tree.leaves(probe)[0])
            results.append(memory.results(np.zeros((memory.size, runs), np.uint64)))

    def __call__(self, batch: Any, count: int) -> Any:
        """Only the first `count` runs get their results."""
        stages, results = self._stages, []
        for memory, kernel, probe in zip(
            stages.memories, stages.kernels, self._probes, strict=True
        ):
            operands = stages.run(self._shared, batch, results)
            pattern = memory.pattern(np.hstack([memory.constants(operands), probe]))
            outputs = kernel(pattern).compiled()(memory.inputs(operands), memory.size, count)
            results.append(memory.results(outputs))
        leaves = [np.moveaxis(leaf, -1, 0) for leaf in stages.run(self._shared, batch, results)]
        return jax.tree.unflatten(stages.form, leaves)


@functools.lru_cache(maxsize=16)
def _stages(function: Function, scope: str, form: Any, avals: Any, *rest: Any) -> "_Stages":
    def of_leaves(*leaves: Any) -> Any:
        arrays, own = jax.tree.unflatten(form, leaves)
        return function(eqx.combine(arrays, jax.tree.unflatten(*rest)), own)

    program, shapes = jax.make_jaxpr(of_leaves, return_shape=True)(*avals)
    return _Stages(program, jax.tree.structure(shapes), list(_scans(program, scope)))


class _Stages:
    def __init__(self, program: Any, form: Any, loops: list[Any]) -> None:
        self.program, self.form, self.loops = program, form, loops
        self.memories = [Memory(loop) for loop in loops]
        self.kernels = [functools.lru_cache(8)(functools.partial(Kernel, m)) for m in self.memories]
        self._stage = jax.jit(self._batched, compiler_options=quick_to_compile())

    def run(self, shared: list[Any], batch: Any, results: list[Any]) -> list[np.ndarray]:
        """From the results of the loops so far to the next one's operands, or to the end.

        Both have the run as their last axis.
        """
        with _compiling:  # Otherwise each thread would compile its own copy.
            arrays = self._stage(shared, jax.tree.leaves(batch), results)
        return list(map(np.asarray, arrays))

    def _batched(self, shared: list[Any], batch: list[Any], results: list[Any]) -> list[Any]:
        def one(row: tuple[list[Any], list[Any]]) -> list[Any]:
            known, operands = list(row[1]), []

            def loop(equation: Any, arrays: list[Any]) -> list[Any]:
                if known:
                    return known.pop(0)
                operands.append(arrays)
                return [jnp.zeros(v.aval.shape, v.aval.dtype) for v in equation.outvars]

            end = self._evaluate(self.program, [*shared, *row[0]], loop)
            return operands[0] if operands else end

        rows = (batch, jax.tree.map(lambda array: jnp.moveaxis(array, -1, 0), results))
        arrays = map_in_lanes(lambda row: pruned(lambda: one(row)), rows)
        return [jnp.moveaxis(array, 0, -1) for array in arrays]

    def _evaluate(self, program: Any, inputs: Sequence[Any], loop: Callable[..., Any]) -> list[Any]:
        """Run the program with a function in the place of its costly loops."""
        jaxpr = program.jaxpr
        known = dict(
            zip([*jaxpr.constvars, *jaxpr.invars], [*program.consts, *inputs], strict=True)
        )

        def read(atoms: Any) -> list[Any]:
            return [atom.val if isinstance(atom, Literal) else known[atom] for atom in atoms]

        for equation in jaxpr.eqns:
            primitive, operands = equation.primitive, read(equation.invars)
            if any(equation is other for other in self.loops):
                results = loop(equation, operands)
            elif primitive.name in CALLS:
                results = self._evaluate(equation.params[CALLS[primitive.name]], operands, loop)
            else:
                results = primitive.bind(*operands, **equation.params)
                results = results if primitive.multiple_results else [results]
            known |= zip(equation.outvars, results, strict=True)
        return read(jaxpr.outvars)


def _scans(program: Any, scope: str) -> Iterator[Any]:
    for equation in program.jaxpr.eqns:
        if (name := equation.primitive.name) in CALLS:
            yield from _scans(equation.params[CALLS[name]], scope)
        elif name == "scan" and scope in str(equation.source_info.name_stack):
            yield equation
