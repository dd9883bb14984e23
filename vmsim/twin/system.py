"""The twin as a system for the shared integrator: its rates, and its switches."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from vmsim.compiling.wrappers import traced_once
from vmsim.dynamics.ports import take_readings
from vmsim.dynamics.records import Output
from vmsim.dynamics.system import AbstractSystem, until_stopped
from vmsim.effectors.monitors import Stop
from vmsim.effectors.thruster import Thruster
from vmsim.effectors.transfer import Transfer
from vmsim.maths.vectors import norm
from vmsim.twin import drives, plumbing
from vmsim.twin.forward import Mechanism
from vmsim.twin.outputs import observe
from vmsim.twin.state import TwinHeld, TwinState


class TwinSystem(AbstractSystem):
    """Its schedule is its timetables' and then its stops. Its conditions end with the stops too."""

    mechanism: Mechanism

    def start(self) -> tuple[TwinState, TwinHeld]:
        t, zero = self.mechanism.tables, jnp.zeros(())
        valves = {name: zero for name, e in t.of_type(Thruster).items() if e.lag is not None}
        tripped: dict[str, Any] = dict.fromkeys([*t.load, *t.of_type(Transfer)], False)
        tripped |= {name: abs(e.rate) > e.max_rate for name, e in drives.limited_wheels(t).items()}
        held = TwinHeld(
            {name: jnp.zeros((), int) for name in t.timetables},
            {name: jnp.asarray(value, bool) for name, value in tripped.items()},
            dict.fromkeys([*t.load, *t.of_type(Stop)], zero + jnp.inf),
        )
        return TwinState(t.qpos, t.qvel, dict(t.load), valves, zero, jnp.zeros(3)), held

    def derivative(self, time: Array, state: TwinState, held: TwinHeld) -> TwinState:
        return self._until_stopped(held, _rates(self.mechanism, time, state, held), 0.0)

    def schedule(self, time: Array, state: TwinState, held: TwinHeld) -> Array:
        tables = self.mechanism.tables.timetables
        edges = [tables[name].edges[passed] for name, passed in sorted(held.edges_passed.items())]
        # An output may be past its limit from the start, or jump past it, and so never cross it.
        passed = [jnp.where(gap < 0, time, jnp.inf) for gap in self._margins(time, state, held)]
        return self._until_stopped(held, jnp.array([*edges, *passed], float), jnp.inf)

    def conditions(self, time: Array, state: TwinState, held: TwinHeld) -> Array:
        t = self.mechanism.tables
        gaps = drives.speeds_to_trip(t, state, held) | plumbing.levels_to_trip(t, state, held)
        values = [*(gaps[name] for name in self._trips()), *self._margins(time, state, held)]
        return self._until_stopped(held, jnp.array(values, float), 1.0)

    def condition_rates(self, time: Array, state: TwinState, held: TwinHeld) -> Array:
        t = self.mechanism.tables
        if t.of_type(Stop) or drives.limited_wheels(t):
            rates = self.derivative(time, state, held)
        else:  # Levels of liquid need no accelerations, and MJX is slow to compile.
            liquid = plumbing.liquid_rates(t, time, state, held)
            rates = jax.tree.map(jnp.zeros_like, state)._replace(liquid=liquid)
        along = (jnp.ones_like(time), rates)
        return jax.jvp(lambda t, y: self.conditions(t, y, held), (time, state), along)[1]

    def switch(
        self, due: Array, time: Array, state: TwinState, held: TwinHeld
    ) -> tuple[TwinState, TwinHeld]:
        t, marks = self.mechanism.tables, iter(due)
        edge, passed, trip, crossed = (
            {name: next(marks) for name in names}
            for names in (sorted(t.timetables), t.of_type(Stop), self._trips(), t.of_type(Stop))
        )
        emptied = {tank: trip[tank] & ~held.tripped[tank] for tank in t.load}
        liquid = {tank: jnp.where(now, 0.0, state.liquid[tank]) for tank, now in emptied.items()}
        tripped = {name: before ^ trip[name] for name, before in held.tripped.items()}
        tripped |= {name: tripped[name] & ~edge[name] for name in t.of_type(Transfer)}
        happens = emptied | {name: passed[name] | crossed[name] for name in passed}
        events = {
            name: jnp.where(happens[name] & (before == jnp.inf), time, before)
            for name, before in held.events.items()
        }
        state = drives.on_waypoints(t, edge, state._replace(liquid=liquid), held)
        edges = {name: count + edge[name] for name, count in held.edges_passed.items()}
        return state, TwinHeld(edges, tripped, events)

    def outputs(self, time: Array, state: TwinState, held: TwinHeld) -> dict[str, Output]:
        return observe(self.mechanism, time, state, held)

    def stopped_at(self, held: TwinHeld) -> Array:
        return self._stop_times(held).min(initial=jnp.inf)

    def _stop_times(self, held: TwinHeld) -> Array:
        return jnp.array([held.events[name] for name in self.mechanism.tables.of_type(Stop)], float)

    def _trips(self) -> list[str]:
        """At a tie, a transfer that fills its target goes before the source that it empties."""
        t = self.mechanism.tables
        return [*drives.limited_wheels(t), *t.of_type(Transfer), *t.load]

    def _margins(self, time: Array, state: TwinState, held: TwinHeld) -> list[Array]:
        """How far each stop is from ending the run."""
        margins = []
        for name, stop in self.mechanism.tables.of_type(Stop).items():
            outputs = self.outputs(time, state, held)
            value = take_readings(f"effectors.{name}", stop, outputs)[stop.output]
            margins.append(stop.above - value if stop.below is None else value - stop.below)
        return margins

    def _until_stopped(self, held: TwinHeld, values: Any, after: float) -> Any:
        return until_stopped(self._stop_times(held), values, after)


@traced_once
def _rates(m: Mechanism, time: Array, state: TwinState, held: TwinHeld) -> TwinState:
    now, qpos_rate, push = m.forward(time, state, held), state.qvel, jnp.zeros(3)
    if m.origin is None:
        w, vector, omega = state.qpos[3], state.qpos[4:7], state.qvel[3:6]
        turning = jnp.append(-vector @ omega, w * omega + jnp.cross(vector, omega)) / 2
        qpos_rate, push = jnp.concatenate([state.qvel[:3], turning, state.qvel[6:]]), now.push
    liquid = plumbing.liquid_rates(m.tables, time, state, held)
    valves = plumbing.valve_rates(m.tables, time, state, held)
    return TwinState(qpos_rate, now.data.qacc, liquid, valves, norm(push), push)
