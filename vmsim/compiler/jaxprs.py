"""The parts of a traced program's calls and loops, across JAX's versions."""

import functools
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

Program = Any
"""A jaxpr, with its constants if it has any. Its class differs between JAX's versions."""

CALL = "vmsim_call"
"""The primitive that calls a function which has been traced once."""
CALLS = {
    "jit": "jaxpr",
    "remat2": "jaxpr",
    "closed_call": "call_jaxpr",
    "eval_jaxpr": "call_jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
}
"""The parameter in which each kind of call has its program."""

_INNER = {name: (key,) for name, key in CALLS.items()} | {
    "scan": ("jaxpr",),
    "while": ("cond_jaxpr", "body_jaxpr"),
}
_ON_DIMENSIONS = {"floordiv": operator.floordiv, "mod": operator.mod}

Parts = tuple[list[Any], list[Any], list[Any]]


def jaxpr_of(program: Program) -> Any:
    return getattr(program, "jaxpr", program)


def consts_of(program: Program) -> Sequence[Any]:
    return getattr(program, "consts", ())


def inner_programs(equation: Any) -> Sequence[Program]:
    """Those of a call, a loop or a branch."""
    settings = equation.params
    if (name := equation.primitive.name) == CALL:
        return [settings["function"].program]
    if name == "cond":
        return settings["branches"]
    return [settings[key] for key in _INNER.get(name, ())]


def all_equations(program: Program) -> Iterator[Any]:
    """Those of inner programs too. One that stands in several places counts once."""
    waiting, seen = [program], set()
    while waiting:
        if id(jaxpr := jaxpr_of(waiting.pop())) not in seen:
            seen.add(id(jaxpr))
            for equation in jaxpr.eqns:
                yield equation
                waiting += inner_programs(equation)


def scan_parts(settings: Any, operands: Sequence[Any]) -> Parts:
    """The constants, the values carried and the rows."""
    if "num_consts" in settings:
        return _split(operands, settings["num_consts"], settings["num_carry"])
    constants, carry, _ = settings["ft_in"].unpack()  # JAX 0.12.
    return _split(operands, len(constants), len(carry))


def while_parts(settings: Any, operands: Sequence[Any]) -> Parts:
    """The constants of the test, those of the body, and the values carried."""
    return _split(operands, settings["cond_nconsts"], settings["body_nconsts"])


def size_of(dimension: object, sizes: Mapping[str, int]) -> int:
    """A dimension, which may be symbolic or the text of a symbolic one, at these sizes."""
    if isinstance(dimension, int):
        return dimension
    return eval(_parsed(str(dimension)), _ON_DIMENSIONS, sizes)


@functools.lru_cache(maxsize=4096)
def _parsed(expression: str) -> Any:
    return compile(expression.replace("^", "**"), "<dimension>", "eval")


def _split(items: Sequence[Any], first: int, second: int) -> Parts:
    return list(items[:first]), list(items[first : first + second]), list(items[first + second :])
