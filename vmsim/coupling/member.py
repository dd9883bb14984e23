"""What a group needs of a vehicle, an object or a controller, besides its equations."""

import abc
import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from vmsim.coupling.fault import Fault
from vmsim.dynamics.outputs import Stacked
from vmsim.dynamics.ports import Input, inputs_of
from vmsim.dynamics.records import Output
from vmsim.dynamics.system import AbstractSystem


class AbstractMember(AbstractSystem):
    """Every name that it takes or gives is the whole one, such as "probe.hub.omega"."""

    name: eqx.AbstractVar[str]

    @abc.abstractmethod
    def place(self) -> str:
        """Its table in a scenario file, for messages."""

    # Ports

    @abc.abstractmethod
    def reads(self) -> dict[str, str]:
        """Each output that it needs, with the place of what reads it."""

    @abc.abstractmethod
    def inputs(self) -> dict[str, Input]: ...

    @abc.abstractmethod
    def connected(self, inputs: Mapping[str, Array], readings: Mapping[str, Output]) -> Self:
        """A copy with its commanded inputs in place, and with what it reads."""

    @abc.abstractmethod
    def outputs(self, time: Array, state: Any, held: Any) -> Stacked: ...

    def plain_outputs(self, time: Array, state: Any, held: Any) -> Stacked:
        """Those outputs that it can give before anything has been read."""
        return self.outputs(time, state, held)

    def commands(self, time: Array, state: Any, held: Any) -> dict[str, Array]:
        return {}

    def claimed(self, time: Array, state: Any, held: Any) -> dict[str, str]:
        """Those of its inputs that it commands itself, each with the sender's place."""
        return {}

    # Switches

    def condition_rates(self, time: Array, state: Any, held: Any) -> Array:
        """It is asked only while no member of its group `watches`."""
        return jnp.zeros(0)

    def watches(self, time: Array, state: Any, held: Any) -> bool:
        """Whether its conditions move with other members, so that its group gives their rates."""
        return False

    def stop_times(self, held: Any) -> Array:
        """When each of its stops ended the run; infinite until then."""
        return jnp.zeros(0)

    def events(self, held: Any) -> dict[str, Array]:
        return {}

    # Noise

    def sources(self, time: Array, state: Any, held: Any) -> dict[str, int]:
        """How many components it takes of each source of continuous noise."""
        return {}

    # Reports

    @abc.abstractmethod
    def named(self, state: Any, held: Any) -> dict[str, Array]:
        """Every number of its state and held values, picked out by indexing alone.

        The names are stored in checkpoints, so they never change.
        """

    def faults(self, held: Any) -> list[Fault]:
        """What it may hold against a run that has come to these values."""
        return []

    def cautions(self, time: Array, state: Any, held: Any) -> dict[str, Array]:
        return {}

    def fastest_rates(self) -> tuple[tuple[str, ...], Array]:
        """The places of its parts, and the largest natural rate of each at the start, in 1/s."""
        return (), jnp.zeros(0)


class AbstractPartMember(AbstractMember):
    """One component, whose fields are its inputs."""

    part: eqx.AbstractVar[Any]
    readings: eqx.AbstractVar[dict[str, Array]]

    def reads(self) -> dict[str, str]:
        return dict.fromkeys(self.part.reads(), self.place())

    def inputs(self) -> dict[str, Input]:
        return inputs_of(self.name, self.part)

    def connected(self, inputs: Mapping[str, Array], readings: Mapping[str, Output]) -> Self:
        part = self.part.replace_unchecked(**{p.partition(".")[2]: v for p, v in inputs.items()})
        values = {name: output.value for name, output in readings.items()}
        return dataclasses.replace(self, part=part, readings=values)
