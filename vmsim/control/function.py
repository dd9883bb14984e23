"""A controller from a function or a network."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.control.controller import AbstractController, Tick
from vmsim.errors import InputError, Problem, suggest
from vmsim.maths.vectors import clip
from vmsim.parameters import fields
from vmsim.parameters.callables import Callable
from vmsim.parameters.fields import Value
from vmsim.parameters.frozen import Frozen
from vmsim.parameters.specs import Number, Spec
from vmsim.parameters.units import BadValueError
from vmsim.parameters.words import Reference
from vmsim.systems.block import Parts


@dataclass(frozen=True, kw_only=True)
class _Names(Spec):
    def read(self, value: Any) -> Any:
        if isinstance(value, list | tuple) and not value:
            return ()
        return Reference(several=True).read([value] if isinstance(value, str) else value)


@dataclass(frozen=True, kw_only=True)
class _Numbers(Spec):
    """A dict of arrays in SI units."""

    def read(self, value: Any) -> Any:
        if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
            raise BadValueError('is not a dict by name. Write it like {"name": 0.5}.')
        return Frozen({k: Number(shape=None, infinite=True).read(v) for k, v in value.items()})


class Controller(AbstractController):
    """Your own function or network, run at each tick."""

    law: Any = fields.declare(Callable(meaning="From a `Tick` to what `update` returns"), None)
    network: Any = fields.declare(
        Callable(
            meaning="In place of a law: from one vector of the readings to one of the commands"
        ),
        None,
    )
    readings: Any = fields.declare(_Names(meaning="The outputs that it samples"), (), static=True)
    commands: Any = fields.declare(_Names(meaning="The inputs that it commands"), (), static=True)
    memory: Any = fields.declare(_Numbers(meaning="Its own state at the start"), None)
    parameters: Value = fields.number(
        "", "Gains and the like, for `tick.parameters`", default=None, shape=None
    )
    limits: Any = fields.declare(_Numbers(meaning="[low, high] for any of the inputs"), None)
    rate_limits: Any = fields.declare(_Numbers(meaning="The most change per second of each"), None)

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if (self.law is None) == (self.network is None):
            yield Problem("law", "or network computes the commands. Give exactly one of them.")
        for key in ("limits", "rate_limits"):
            for path in set(getattr(self, key) or ()) - set(self.commands):
                known = suggest(path, self.commands, "It commands")
                yield Problem(key, f'names "{path}", which it does not command. {known}')
        for path, pair in (self.limits or {}).items():
            if np.shape(pair)[:1] != (2,) or np.any(pair[0] > pair[1]):
                yield Problem(f'limits["{path}"]', "is no range. Give [low, high].", pair)
        for path, rate in (self.rate_limits or {}).items():
            if np.any(rate < 0):
                yield Problem(f'rate_limits["{path}"]', "is negative. Give its size.", rate)

    def reads(self) -> tuple[str, ...]:
        return self.readings

    def drives(self, parts: Parts) -> tuple[str, ...]:
        return self.commands

    def initial_memory(self) -> dict[str, Any]:
        return dict(self.memory or {})

    def update(self, tick: Tick) -> Any:
        if self.law is not None:
            return self.law(tick._replace(parameters=self.parameters))
        seen = jnp.concatenate([jnp.zeros(0), *map(jnp.ravel, tick.readings.values())])
        shapes = [tick.previous[path].shape for path in self.commands]
        ends = np.cumsum([0, *(tick.previous[path].size for path in self.commands)])
        if (size := getattr(self.network.unwrapped(), "in_size", seen.size)) != seen.size:
            reason = f"takes {size} numbers, but its readings have {seen.size}. Make them agree."
            raise InputError(Problem("Controller.network", reason))
        if (vector := jnp.ravel(self.network(seen))).size != ends[-1]:
            reason = (
                f"gives {vector.size} numbers, but its commands need {ends[-1]}. Make them agree."
            )
            raise InputError(Problem("Controller.network", reason))
        pieces = zip(self.commands, jnp.split(vector, ends[1:-1]), shapes, strict=False)
        return {path: piece.reshape(shape) for path, piece, shape in pieces}

    def limit(self, commands: dict[str, Array], tick: Tick) -> dict[str, Array]:
        for path, (low, high) in (self.limits or {}).items():
            commands[path] = _clip(path, commands[path], low, high)
        for path, rate in (self.rate_limits or {}).items():
            last = tick.previous[path]
            commands[path] = last + _clip(
                path, commands[path] - last, -rate * tick.period, rate * tick.period
            )
        return commands


def _clip(path: str, value: Array, low: Array, high: Array) -> Array:
    if np.shape(low) not in ((), value.shape):
        reason = f"has the shape {np.shape(low)}. Give one number, or the shape {value.shape}."
        raise InputError(Problem(f'The limit of "{path}"', reason))
    return clip(value, low, high)
