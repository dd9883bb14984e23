"""The parts of a traced program's calls and loops, across JAX's versions."""

from collections.abc import Sequence
from typing import Any

CALLS = {
    "jit": "jaxpr",
    "closed_call": "call_jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
}
"""The parameter in which each kind of call has its program."""

Parts = tuple[list[Any], list[Any], list[Any]]


def scan_parts(settings: Any, operands: Sequence[Any]) -> Parts:
    """The constants, the values carried and the rows."""
    if "num_consts" in settings:
        return _split(operands, settings["num_consts"], settings["num_carry"])
    constants, carry, _ = settings["ft_in"].unpack()  # JAX 0.12.
    return _split(operands, len(constants), len(carry))


def while_parts(settings: Any, operands: Sequence[Any]) -> Parts:
    """The constants of the test, those of the body, and the values carried."""
    return _split(operands, settings["cond_nconsts"], settings["body_nconsts"])


def _split(items: Sequence[Any], first: int, second: int) -> Parts:
    return list(items[:first]), list(items[first : first + second]), list(items[first + second :])
