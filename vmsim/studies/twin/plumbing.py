"""Where the liquid goes: engines, leaks and transfers, and the levels at which they switch."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from vmsim.effectors.tank import Transfer
from vmsim.effectors.thruster import STANDARD_GRAVITY, Thruster
from vmsim.multibody.roles import reservoirs_of
from vmsim.multibody.vehicle import REFILLED_FRACTION
from vmsim.studies.twin.state import TwinDiscrete, TwinState
from vmsim.studies.twin.tables import Tables


def left_in(state: TwinState, tank: str) -> Array:
    """A solver's stage may look past the bottom of a tank."""
    return jnp.where(state.liquid[tank] < 0, 0.0, state.liquid[tank])


def valve_rates(
    t: Tables, time: Array, state: TwinState, discrete: TwinDiscrete
) -> dict[str, Array]:
    return {
        name: (_demand(t, name, time, discrete) - valve) / t.effectors[name].lag
        for name, valve in state.valves.items()
    }


def thrusts(t: Tables, time: Array, state: TwinState, discrete: TwinDiscrete) -> dict[str, Array]:
    forces = {}
    for name, engine in t.of_type(Thruster).items():
        tanks = reservoirs_of(engine)
        left, loaded = sum(left_in(state, k) for k in tanks), sum(t.load[k] for k in tanks)
        opening = state.valves[name] if name in state.valves else _demand(t, name, time, discrete)
        starved = jnp.array([discrete.tripped[tank] for tank in tanks]).any()
        forces[name] = jnp.where(starved, 0.0, opening * _full_thrust(engine, left, loaded))
    return forces


def pumped(t: Tables, discrete: TwinDiscrete) -> dict[str, Array]:
    """Each transfer's kg/s."""
    return {
        name: pump.rate
        * (
            (discrete.edges_passed[name] % 2 == 1)
            & ~discrete.tripped[name]
            & ~discrete.tripped[pump.source]
        )
        for name, pump in t.of_type(Transfer).items()
    }


def liquid_rates(
    t: Tables, time: Array, state: TwinState, discrete: TwinDiscrete
) -> dict[str, Array]:
    rates = {k: jnp.where(discrete.tripped[k], 0.0, -t.effectors[k].leak) for k in state.liquid}
    for name, thrust in thrusts(t, time, state, discrete).items():
        engine = t.effectors[name]
        for tank, fraction in zip(reservoirs_of(engine), engine.fractions(), strict=True):
            rates[tank] -= fraction * thrust / (engine.isp * STANDARD_GRAVITY)
    for name, flow in pumped(t, discrete).items():
        rates[t.effectors[name].source] -= flow
        rates[t.effectors[name].target] += flow
    return rates


def levels_to_trip(t: Tables, state: TwinState, discrete: TwinDiscrete) -> dict[str, Array]:
    """The kg until each transfer's target is full, and until each tank is dry or feeds again."""
    levels = {}
    for name, flow in pumped(t, discrete).items():
        target = t.effectors[name].target
        space = t.room[target] - state.liquid[target]
        levels[name] = jnp.where((flow > 0) & (space < jnp.inf), space, 1.0)
    enough = REFILLED_FRACTION * sum(t.load.values())
    for tank, liquid in state.liquid.items():
        levels[tank] = jnp.where(discrete.tripped[tank], enough - liquid, liquid)
    return levels


def _demand(t: Tables, name: str, time: Array, discrete: TwinDiscrete) -> Array:
    """A fraction of the full thrust; with a curve, a thrust."""
    return t.effectors[name].throttle * t.timetables[name].ramp(discrete.edges_passed[name], time)


def _full_thrust(engine: Thruster, left: Any, loaded: Any) -> Any:
    thrust = engine.thrust if engine.curve is None else 1.0
    if engine.thrust_per_kg is not None:
        thrust = thrust + engine.thrust_per_kg * left
    if engine.blowdown_ratio is not None:
        final_volume = engine.blowdown_ratio ** (1 / engine.gas_exponent)
        fraction = jnp.where(loaded > 0, left / loaded, 1.0)
        thrust = thrust / (fraction + (1 - fraction) * final_volume) ** engine.gas_exponent
    return thrust
