"""The twin as a system for the shared integrator: its rates, and its events."""

from typing import Any, TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from vmsim.compiler.wrappers import traced_once
from vmsim.effectors.stop import Stop
from vmsim.effectors.tank import Transfer
from vmsim.effectors.thruster import Thruster
from vmsim.maths.vectors import norm
from vmsim.multibody.vehicle import check_readings
from vmsim.studies.twin import drives, plumbing
from vmsim.studies.twin.forward import Mechanism
from vmsim.studies.twin.outputs import observe
from vmsim.studies.twin.state import TwinDiscrete, TwinState
from vmsim.systems.ports import Stacked, one_each, read_output
from vmsim.systems.system import Context, Events

TwinContext: TypeAlias = Context[TwinState, TwinDiscrete]


class TwinSystem(eqx.Module):
    """Its event times are its timetables' and its stops'. Its conditions end with the stops too."""

    mechanism: Mechanism
    name: str = eqx.field(static=True, default="twin")

    def start(self) -> TwinContext:
        t, zero = self.mechanism.tables, jnp.zeros(())
        valves = {name: zero for name, e in t.of_type(Thruster).items() if e.lag is not None}
        tripped: dict[str, Any] = dict.fromkeys([*t.load, *t.of_type(Transfer)], False)
        tripped |= {name: abs(e.rate) > e.max_rate for name, e in drives.limited_wheels(t).items()}
        discrete = TwinDiscrete(
            {name: jnp.zeros((), int) for name in t.timetables},
            {name: jnp.asarray(value, bool) for name, value in tripped.items()},
            dict.fromkeys([*t.load, *t.of_type(Stop)], zero + jnp.inf),
        )
        state = TwinState(t.qpos, t.qvel, dict(t.load), valves, zero, jnp.zeros(3))
        return Context(zero, state, discrete)

    def derivative(self, context: TwinContext) -> TwinState:
        return _rates(self.mechanism, context.time, context.state, context.discrete)

    def events(self, context: TwinContext) -> Events:
        t, (time, state, discrete), margins = self.mechanism.tables, context, self._margins(context)

        def levels(state: TwinState) -> Array:
            gaps = drives.speeds_to_trip(t, state, discrete) | plumbing.levels_to_trip(
                t, state, discrete
            )
            return jnp.array([*(gaps[name] for name in self._trips()), *margins], float)

        edges = [
            t.timetables[name].edges[count] for name, count in sorted(discrete.edges_passed.items())
        ]
        # An output may be past its limit from the start, or jump past it, and so never cross it.
        times = jnp.array([*edges, *(jnp.where(gap < 0, time, jnp.inf) for gap in margins)], float)
        if margins or drives.limited_wheels(t):
            return Events(times, levels(state))
        # Levels of liquid need no accelerations, and MJX is slow to compile.
        liquid = plumbing.liquid_rates(t, time, state, discrete)
        rates = jax.tree.map(jnp.zeros_like, state)._replace(liquid=liquid)
        return Events(times, *jax.jvp(levels, (state,), (rates,)))

    def switch(self, due: Array, context: TwinContext) -> TwinContext:
        t, (time, state, discrete), marks = self.mechanism.tables, context, iter(due)
        edge, passed, trip, crossed = (
            {name: next(marks) for name in names}
            for names in (sorted(t.timetables), t.of_type(Stop), self._trips(), t.of_type(Stop))
        )
        emptied = {tank: trip[tank] & ~discrete.tripped[tank] for tank in t.load}
        liquid = {tank: jnp.where(now, 0.0, state.liquid[tank]) for tank, now in emptied.items()}
        tripped = {name: before ^ trip[name] for name, before in discrete.tripped.items()}
        tripped |= {name: tripped[name] & ~edge[name] for name in t.of_type(Transfer)}
        happens = emptied | {name: passed[name] | crossed[name] for name in passed}
        events = {
            name: jnp.where(happens[name] & (before == jnp.inf), time, before)
            for name, before in discrete.events.items()
        }
        state = drives.on_waypoints(t, edge, state._replace(liquid=liquid), discrete)
        edges = {name: count + edge[name] for name, count in discrete.edges_passed.items()}
        return Context(time, state, TwinDiscrete(edges, tripped, events))

    def outputs(self, context: TwinContext) -> Stacked:
        return one_each("", observe(self.mechanism, context.time, context.state, context.discrete))

    def stop_times(self, context: TwinContext) -> Array:
        stops = self.mechanism.tables.of_type(Stop)
        return jnp.array([context.discrete.events[name] for name in stops], float)

    def _trips(self) -> list[str]:
        """At a tie, a transfer that fills its target goes before the source that it empties."""
        t = self.mechanism.tables
        return [*drives.limited_wheels(t), *t.of_type(Transfer), *t.load]

    def _margins(self, context: TwinContext) -> list[Array]:
        """How far each stop is from ending the run."""
        margins = []
        for name, stop in self.mechanism.tables.of_type(Stop).items():
            place = f"effectors.{name}"
            reading = read_output(
                place,
                stop.output,
                observe(self.mechanism, context.time, context.state, context.discrete),
            )
            check_readings(place, stop, {stop.output: reading})
            value = reading.value
            margins.append(stop.above - value if stop.below is None else value - stop.below)
        return margins


@traced_once
def _rates(m: Mechanism, time: Array, state: TwinState, discrete: TwinDiscrete) -> TwinState:
    now, qpos_rate, push = m.forward(time, state, discrete), state.qvel, jnp.zeros(3)
    if m.origin is None:
        w, vector, omega = state.qpos[3], state.qpos[4:7], state.qvel[3:6]
        turning = jnp.append(-vector @ omega, w * omega + jnp.cross(vector, omega)) / 2
        qpos_rate, push = jnp.concatenate([state.qvel[:3], turning, state.qvel[6:]]), now.push
    liquid = plumbing.liquid_rates(m.tables, time, state, discrete)
    valves = plumbing.valve_rates(m.tables, time, state, discrete)
    return TwinState(qpos_rate, now.data.qacc, liquid, valves, norm(push), push)
