"""Contact as a member of a group: its states, and the switch at which a gap closes."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.contact.scene import Scene
from vmsim.contact.soft import Springs, Surfaces
from vmsim.coupling.fault import Fault
from vmsim.coupling.member import AbstractMember
from vmsim.dynamics.outputs import Stacked
from vmsim.dynamics.ports import Input
from vmsim.dynamics.records import Output

# As shares of a collider's size: the gap that counts as closed at the start, the gap at which a
# contact is over, and the overlap at the start that is refused.
CLOSED, PARTED, _BURIED = 1e-7, 1e-4, 0.1
# Step times rate: the most for a damped spring under semi-implicit Euler, and what is accurate.
_STABLE, _ACCURATE = 1.2, 0.25


class ContactState(NamedTuple):
    memory: Array
    """For each point: in soft contact its shear, and in rigid contact the last step's force."""
    impulse: Array
    """On each collider, since the start."""
    touching: Array
    """1 or 0 for each meeting or joint. It is no held value, since a rigid step may change it."""


class ContactHeld(NamedTuple):
    """For each meeting or joint."""

    touchdown: Array
    impact: Array
    """The speed at which its gap last closed."""
    ringing: Array
    """The fastest rate of its impacts, up to the first that the step could not follow."""
    deepest: Array
    """The most that an impact is estimated to have sunk in, which a sample would likely miss."""


class Seen(NamedTuple):
    """What the vehicles' motion means to it at one instant."""

    distance: Array
    opening: Array
    rates: ContactState


class Stepping(eqx.Module):
    """What it needs to know of its group's solver."""

    table: str = eqx.field(static=True)
    step: Array | None
    """The longest, if the steps are fixed and explicit."""
    instant: Array
    """A step no longer than this only places a switch."""
    passes: int = eqx.field(static=True)


class ContactMember(AbstractMember):
    scene: Scene
    surfaces: Surfaces
    springs: Springs | None
    """None in the rigid model."""
    first: tuple[Array, Array]
    """Each distance at the start, and how fast it opens."""
    stepping: Stepping
    name: str = eqx.field(static=True)
    seen: Any = None

    def place(self) -> str:
        return "contact"

    def reads(self) -> dict[str, str]:
        return {}

    def inputs(self) -> dict[str, Input]:
        return {}

    def connected(self, inputs: Mapping[str, Array], readings: Mapping[str, Output]) -> Self:
        return self

    def outputs(self, time: Array, state: ContactState, held: ContactHeld) -> Stacked:
        return OrderedDict()  # Colliders and joints give them, so that their own vehicle can read.

    def start(self) -> tuple[ContactState, ContactHeld]:
        distance, opening = self.first
        closed, zero = distance <= CLOSED * self.surfaces.size, jnp.zeros_like(distance)
        counts = len(self.scene.owners), len(self.scene.layout.colliders)
        memory, impulse = (jnp.zeros((count, 3)) for count in counts)
        state = ContactState(memory, impulse, closed.astype(float))
        untouched = ContactHeld(zero + jnp.inf, zero, zero, zero)
        return state, self._struck(closed, 0.0, opening, untouched)

    def derivative(self, time: Array, state: ContactState, held: ContactHeld) -> ContactState:
        return self.seen.rates

    def schedule(self, time: Array, state: ContactState, held: ContactHeld) -> Array:
        """A rigid step may close a gap by itself. The first time, a switch takes note of it."""
        if self.springs is not None:
            return jnp.zeros(0)
        return jnp.where(self._unnoted(state, held).any(), time, jnp.inf)[None]

    def conditions(self, time: Array, state: ContactState, held: ContactHeld) -> Array:
        """A step ends where a gap closes, so no impact is jumped and its time has a derivative."""
        parting = 1.0 if self.springs is None else PARTED * self.surfaces.size - self.seen.distance
        return jnp.where(state.touching > 0.5, parting, self.seen.distance)

    def condition_rates(self, time: Array, state: ContactState, held: ContactHeld) -> Array:
        parting = 0.0 if self.springs is None else -self.seen.opening
        return jnp.where(state.touching > 0.5, parting, self.seen.opening)

    def switch(
        self, due: Array, time: Array, state: ContactState, held: ContactHeld
    ) -> tuple[ContactState, ContactHeld]:
        noted, due = jnp.split(due, [len(due) - len(state.touching)])
        touching = (state.touching > 0.5) ^ due
        rows = (due & touching) | (noted.any() & self._unnoted(state, held))
        held = self._struck(rows, time, self.seen.opening, held)
        return state._replace(touching=touching.astype(float)), held

    def events(self, held: ContactHeld) -> dict[str, Array]:
        layout, events = self.scene.layout, OrderedDict()
        count = len(layout.meetings)
        own = layout.involved()
        times = jnp.where(own, held.touchdown[:count], jnp.inf).min(1, initial=jnp.inf)
        for site, time in zip(layout.colliders, times, strict=True):
            events[f"{site.whole_name()}.touchdown"] = time
        for site, time in zip(layout.joints, held.touchdown[count:], strict=True):
            events[f"{site.whole_name()}.at_limit"] = time
        return events

    def named(self, state: ContactState, held: ContactHeld) -> dict[str, Array]:
        memory = "force" if self.springs is None else "shear"
        named = {memory: state.memory, "impulse": state.impulse, "touching": state.touching}
        return {f"{self.name}.{key}": v for key, v in (named | held._asdict()).items() if v.size}

    def coordinates(self, change: ContactState) -> dict[str, Array]:
        """The part of a small change of its state that acts on the motion."""
        count = 0 if self.springs is None else len(self.scene.sides()[0])
        return {f"{self.name}.shear": change.memory[:count]} if count else {}

    def change(self, coordinates: Mapping[str, Array], state: ContactState) -> ContactState:
        """The opposite of `coordinates`."""
        still = jax.tree.map(jnp.zeros_like, state)
        shear = coordinates.get(f"{self.name}.shear", np.zeros((0, 3)))
        return still._replace(memory=jnp.concatenate([shear, still.memory[len(shear) :]]))

    def cautions(self, time: Array, state: ContactState, held: ContactHeld) -> dict[str, Array]:
        remedy = "Give a higher stiffness, or a shorter step"
        if self.springs is None:
            remedy = "Raise contact.iterations, or shorten the step"
        sunk = jnp.maximum(-self.seen.distance, held.deepest) > self.surfaces.size
        return {
            f"{m.first.place()} sinks far into {m.other()}. {remedy}. It does so": sunk[index]
            for index, m in enumerate(self.scene.layout.meetings)
        }

    def faults(self, held: ContactHeld) -> list[Fault]:
        layout, table, step = self.scene.layout, self.stepping.table, self.stepping.step
        faults, depth = [], -self.first[0]
        pairs = [(m.first.place(), m.other(), f"contact.pairs.{m.pair}") for m in layout.meetings]
        pairs += [(site.place(), "its limit", "the limit") for site in layout.joints]
        if self.springs is not None and step is not None:
            texts = [
                (
                    f"{table}.step = ",
                    f" is too long for the stiffness of {law}: {own} meets {other} at a rate of ",
                    " rad/s. Use a step of ",
                    " s or less, lower the stiffness or the damping, or leave out step and solver "
                    "for adaptive steps.",
                )
                for own, other, law in pairs
            ]
            numbers = jnp.full_like(held.ringing, step), held.ringing, _ACCURATE / held.ringing
            faults.append(
                Fault.worst("STEP_TOO_LONG", held.ringing * step - _STABLE, texts, numbers)
            )
        allowed = _BURIED * self.surfaces.size
        allowed += 0.0 if self.springs is None else 2 * self.springs.rest_depth
        texts = [
            (
                f"{own} starts ",
                f" m inside {other}, which would throw it out. Move its vehicle's "
                "initial.position clear by that much"
                + (
                    ", or check ground.normal, which points out of it." * (other == "the ground")
                    or "."
                ),
            )
            if other != "its limit"
            else (f"{own} starts ", " beyond its limit. Start it within.")
            for own, other, _ in pairs
        ]
        return [*faults, Fault.worst("STARTS_INSIDE", depth - allowed, texts, (depth,))]

    def _unnoted(self, state: ContactState, held: ContactHeld) -> Array:
        return (state.touching > 0.5) & (held.touchdown == jnp.inf)

    def _struck(self, rows: Array, time: Any, opening: Array, held: ContactHeld) -> ContactHeld:
        touchdown = jnp.where(rows & (held.touchdown == jnp.inf), time, held.touchdown)
        if self.springs is None:
            return held._replace(touchdown=touchdown)
        impact, ringing = jnp.where(rows, -opening, held.impact), held.ringing
        springs, speed = jax.lax.stop_gradient((self.springs, jnp.maximum(impact, 0.0)))
        if (step := self.stepping.step) is not None:
            counts = rows & (ringing.max() * step <= _STABLE)
            ringing = jnp.where(counts, jnp.fmax(ringing, springs.ringing(speed)), ringing)
        deepest = jnp.fmax(held.deepest, springs.peak_depth(speed))
        return ContactHeld(touchdown, impact, ringing, deepest)
