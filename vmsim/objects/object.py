"""The interface of a dynamic object: named states and their equations of motion."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from jax import Array
from jax.typing import ArrayLike

from vmsim.errors import Problem
from vmsim.maths.arrays import Scalar
from vmsim.parameters import fields
from vmsim.parameters.component import AbstractComponent
from vmsim.parameters.specs import Spec
from vmsim.systems.block import AbstractBlock, Parts


class Variable(NamedTuple):
    """One state of an object. It is an output too."""

    name: str
    value: Any
    """At time zero: a number or an array."""
    unit: str = ""
    advance: Callable[[Array, Array], Array] | None = None
    """Its own rule, `advance(value, change)`, in place of `value + change`."""
    rate_shape: tuple[int, ...] | None = None
    """Of its rate and of such a change, if that is not the value's shape."""


class Instant(NamedTuple):
    """What an object sees."""

    time: Scalar
    x: Mapping[str, Array]
    """Its own states, by name."""
    readings: Mapping[str, Array]
    """The outputs named by `reads()`."""
    on_schedule: Any = None
    """In `switch`: whether it is the one that `next_switch` announced, or else the `condition`."""


class AbstractIntegrated(AbstractComponent):
    """Anything that may have an integrator of its own. Without one, it shares the run's."""

    solver: Any = fields.declare(Spec(meaning="Its own, as in `[run]`"), None, static=True)
    step: float | None = fields.setting("s", "Its own longest step", default=None)
    rtol: float | None = fields.setting("", "Its own relative tolerance", default=None)
    atol: float | None = fields.setting("", "Its own absolute tolerance", default=None)

    def integrator(self) -> dict[str, Any]:
        """Those of the settings that it gives."""
        values = {key: getattr(self, key) for key in AbstractIntegrated.specs()}
        return {key: value for key, value in values.items() if value is not None}


class AbstractObject(AbstractIntegrated, AbstractBlock[Instant]):
    """Anything with states and equations of motion. Every method is a pure function."""

    def problems_among(self, parts: Parts) -> Iterator[Problem]:
        """Yield the faults that involve other parts. Their numbers may be traced."""
        return iter(())

    def states(self) -> Sequence[Variable]:
        return ()

    def rates(self, now: Instant) -> Mapping[str, ArrayLike]:
        """Return the rate of each state that moves by itself."""
        return {}

    def noise(self, now: Instant) -> dict[str, Any]:
        """Return `{source: coefficient}` for each noisy state, or a coefficient of its own.

        The state gains `coefficient * dW`, in Stratonovich's sense. Each entry of the state takes
        its own component of the source; a coefficient with one more axis mixes the components.
        """
        return {}

    def before_step(self, now: Instant, length: Scalar) -> Mapping[str, ArrayLike]:
        """Return new values for states, at the start of each step."""
        return {}

    def after_step(self, now: Instant, length: Scalar) -> Mapping[str, ArrayLike]:
        """Return new values for states, at the end of each step."""
        return {}

    def switch(self, now: Instant) -> Mapping[str, ArrayLike]:
        """Return new values for states, with which that event is no longer due."""
        return {}

    @property
    def noisy(self) -> bool:
        return type(self).noise is not AbstractObject.noise
