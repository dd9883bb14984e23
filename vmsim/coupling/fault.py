"""A reason, known only from a run's numbers, for which a member refuses that run."""

from collections.abc import Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array


class Fault(eqx.Module):
    applies: Array
    culprit: Array
    numbers: Array
    texts: tuple[tuple[str, ...], ...] = eqx.field(static=True)
    """For each possible culprit, the pieces of the message that the numbers go between."""
    status: str = eqx.field(static=True)
    """The name of a `Status`."""

    @classmethod
    def worst(
        cls, status: str, excess: Array, texts: Sequence[tuple[str, ...]], numbers: Sequence[Array]
    ) -> "Fault":
        """It applies if any excess is positive. Each array has an entry for each text."""
        excess, table = jax.lax.stop_gradient((excess, jnp.stack(numbers, 1)))
        culprit = excess.argmax()
        return cls((excess > 0).any(), culprit, table[culprit], tuple(texts), status)

    @classmethod
    def plain(cls, status: str, applies: Array, message: str) -> "Fault":
        return cls(applies, jnp.zeros((), int), jnp.zeros(0), ((message,),), status)

    def message(self) -> str:
        *pieces, last = self.texts[int(self.culprit)]
        filled = zip(pieces, self.numbers, strict=True)
        return "".join(f"{piece}{float(number):.3g}" for piece, number in filled) + last


def last_message(faults: Sequence[Fault]) -> str:
    """Of those that apply; empty if none does."""
    return next((fault.message() for fault in reversed(faults) if fault.applies), "")
