"""From a traced program to a graph, by running it on arrays of nodes."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import Literal

from vmsim.maths.jaxprs import CALLS, scan_parts, while_parts
from vmsim.native import arithmetic, indexing
from vmsim.native.arithmetic import each
from vmsim.native.control import branch, loop
from vmsim.native.expansions import expansion
from vmsim.native.graph import FLOAT, INT, Graph, Node, UnsupportedError

_RULES = arithmetic.RULES | indexing.RULES
_LARGEST_ARRAY = 20_000

Arrays = Sequence[np.ndarray]


class Flattener(NamedTuple):
    g: Graph
    depth: int
    """Of the next loop."""

    def run(self, program: Any, inputs: Arrays) -> list[np.ndarray]:
        jaxpr, consts = getattr(program, "jaxpr", program), getattr(program, "consts", ())
        known = {v: self._constants(c, v) for v, c in zip(jaxpr.constvars, consts, strict=True)}
        known |= zip(jaxpr.invars, inputs, strict=True)

        def read(atom: Any) -> np.ndarray:
            return self._constants(atom.val, atom) if isinstance(atom, Literal) else known[atom]

        for equation in jaxpr.eqns:
            results = self._equation(equation, [read(atom) for atom in equation.invars])
            for variable, result in zip(equation.outvars, results, strict=True):
                known[variable] = np.asarray(result, object)
                if known[variable].shape != variable.aval.shape:
                    raise UnsupportedError(f'has an unusual form of "{equation.primitive.name}"')
        return [read(atom) for atom in jaxpr.outvars]

    def _constants(self, values: Any, atom: Any) -> np.ndarray:
        dtype = element_type(atom.aval)
        return each(lambda value: self.g.constant(value, dtype), np.asarray(values))

    def _equation(self, equation: Any, operands: Arrays) -> Any:
        name, settings = equation.primitive.name, equation.params
        if name in CALLS or name == "remat2":
            return self.run(settings[CALLS.get(name, "jaxpr")], operands)
        if name in ("scan", "while", "cond", "reduce"):
            return getattr(self, f"_{name}")(settings, operands)
        if equation.effects:
            raise UnsupportedError(f'has the operation "{name}"')
        if function := expansion(equation):
            return self.run(jax.make_jaxpr(function)(*(v.aval for v in equation.invars)), operands)
        forms = [(v.aval.shape, element_type(v.aval)) for v in equation.outvars]
        if name in _RULES and not _is_unusual(equation):
            shape, dtype = forms[0] if forms else (None, None)
            results = _RULES[name](self.g, *operands, **settings | {"shape": shape, "dtype": dtype})
            return results if equation.primitive.multiple_results else [results]
        # It is refused only if its results turn out to be used.
        return [np.full(s, self.g.node("unknown", t, (), name), object) for s, t in forms]

    def _scan(self, settings: Any, operands: Arrays) -> list[np.ndarray]:
        g, body, length = self.g, settings["jaxpr"], settings["length"]
        fixed, first, rows = scan_parts(settings, operands)
        rows = [row[::-1] for row in rows] if settings["reverse"] else rows
        if len(body.jaxpr.outvars) > len(first) or length < 2:
            return self._unrolled(settings, fixed, first, rows)

        def turn(carried: list[Node]) -> tuple[Node, list[Node], list[Node]]:
            count, carry = carried[0], shaped_like(carried[1:], first)
            row = [_row(g, count, array) for array in rows]
            after = self._replace(depth=self.depth + 1).run(body, [*fixed, *carry, *row])
            test = g.apply("any", g.apply("lt", count, g.constant(length, INT)))
            return test, [g.apply("add", count, g.constant(1, INT)), *nodes_of(after)], []

        return shaped_like(
            loop(g, self.depth, [g.constant(0, INT), *nodes_of(first)], turn)[1:], first
        )

    def _unrolled(self, settings: Any, fixed: Arrays, carry: Arrays, rows: Arrays) -> list[Any]:
        body, length, count = settings["jaxpr"], settings["length"], len(carry)
        stacks = [np.empty((length, *v.aval.shape), object) for v in body.jaxpr.outvars[count:]]
        for index in range(length):
            results = self.run(body, [*fixed, *carry, *(row[index, ...] for row in rows)])
            carry = results[:count]
            for stack, result in zip(stacks, results[count:], strict=True):
                stack[index, ...] = result
        return [*carry, *(stack[::-1] if settings["reverse"] else stack for stack in stacks)]

    def _while(self, settings: Any, operands: Arrays) -> list[np.ndarray]:
        g, inner = self.g, self._replace(depth=self.depth + 1)
        for_test, for_body, first = while_parts(settings, operands)

        def turn(carried: list[Node]) -> tuple[Node, list[Node], list[Node]]:
            carry = shaped_like(carried, first)
            test = inner.run(settings["cond_jaxpr"], [*for_test, *carry])[0].item()
            after = nodes_of(inner.run(settings["body_jaxpr"], [*for_body, *carry]))
            if test.op != "any":  # A run that is done waits for the others.
                after = list(map(functools.partial(g.select, test), after, carried))
            return test, after, []

        return shaped_like(loop(g, self.depth, nodes_of(first), turn), first)

    def _cond(self, settings: Any, operands: Arrays) -> list[np.ndarray]:
        index, programs = operands[0].item(), settings["branches"]
        if index.op == "constant":
            return self.run(programs[index.detail], operands[1:])
        results = self.run(programs[0], operands[1:])
        for number, program in enumerate(programs[1:], 1):
            chosen = nodes_of(self.run(program, operands[1:]))
            test = self.g.is_number(index, number)
            results = shaped_like(branch(self.g, test, chosen, nodes_of(results)), results)
        return results

    def _reduce(self, settings: Any, operands: Arrays) -> list[np.ndarray]:
        axes, count = settings["dimensions"], len(operands) // 2
        arrays = [np.moveaxis(array, axes, range(-len(axes), 0)) for array in operands[:count]]
        results = [np.empty(array.shape[: -len(axes)], object) for array in arrays]
        for kept in np.ndindex(results[0].shape):
            totals = operands[count:]
            for at in np.ndindex(arrays[0].shape[-len(axes) :]):
                totals = self.run(
                    settings["jaxpr"], [*totals, *(a[*kept, *at, ...] for a in arrays)]
                )
            for result, total in zip(results, totals, strict=True):
                result[kept] = total.item()
        return results


def element_type(aval: Any) -> Any:
    if aval.size > _LARGEST_ARRAY:
        raise UnsupportedError(f"has an array of {aval.size:,} numbers")
    if not isinstance(aval.dtype, np.dtype) or (
        aval.dtype != FLOAT and aval.dtype.kind not in "biu"
    ):
        raise UnsupportedError(f"has numbers of the type {aval.dtype}")
    return aval.dtype


def nodes_of(arrays: Arrays) -> list[Node]:
    return [node for array in arrays for node in array.flat]


def shaped_like(nodes: Sequence[Node], examples: Sequence[Any]) -> list[np.ndarray]:
    pieces = np.split(np.array(nodes, object), np.cumsum([e.size for e in examples], dtype=int))
    return [piece.reshape(e.shape) for piece, e in zip(pieces, examples, strict=False)]


def _row(g: Graph, index: Node, array: np.ndarray) -> np.ndarray:
    columns = array.reshape(len(array), -1).T
    return np.array([g.pick(index, column) for column in columns], object).reshape(array.shape[1:])


def _is_unusual(equation: Any) -> bool:
    """Whether it reads bits as numbers of another width, or is `x.at[i].apply(function)`."""
    if equation.primitive.name == "bitcast_convert_type":
        return equation.invars[0].aval.shape != equation.outvars[0].aval.shape
    return equation.primitive.name == "scatter" and equation.params["update_jaxpr"] is not None
