"""A comparison's figures as plain data, in SI units and radians."""

from typing import Any

import jax
import numpy as np

from vmsim.simulation.trajectory import Trajectory
from vmsim.sizing.estimates import gravity_gradient_scale, mass_flows, thrust_torque
from vmsim.sizing.reference import BurnSizing
from vmsim.twin.comparison import UNITS, Comparison, applied, pendulums_near_pole

_WHERE = {
    "center": "at the system's center of mass",
    "bodies": "at each body",
    "distributed": "over each body's whole mass",
}


def summarize(c: Comparison, twin_gravity: str | None, sizing: BurnSizing | None) -> dict[str, Any]:
    summary: dict[str, Any] = {
        "device": jax.devices()[0].device_kind,
        "sizing": _sizing(c, sizing),
        "gravity": {"vmsim": applied(c.scenario), "mjx": twin_gravity},
        "units": UNITS,
        **_agreement(c, matched=False),
        "same_gravity": None if c.matched is None else _agreement(c, matched=True),
    }
    summary["notes"] = [_why_they_differ(summary)] if c.matched is not None else []
    summary["notes"] += [
        f'In MJX the pendulum "{name}" came within 10 degrees of a pole of its two hinges, where '
        "the twin, not vmsim, loses accuracy. A shorter step reduces that."
        for name in pendulums_near_pole(c.mjx)
    ]
    return summary


def _agreement(c: Comparison, matched: bool) -> dict[str, Any]:
    ours = c.matched if matched and c.matched is not None else c.vmsim
    rise = None
    if "orbit.semi_major_axis" in ours:
        rise = {"vmsim": _rise(ours), "mjx": _rise(c.mjx), "gap": _rise(ours) - _rise(c.mjx)}
    differences = c.differences(matched=matched).items()
    return {
        "semi_major_axis_rise": rise,
        "largest_differences": {name: float(values.max()) for name, values in differences},
    }


def _rise(trajectory: Trajectory) -> float:
    axis = trajectory["orbit.semi_major_axis"]
    return float(axis[-1] - axis[0])


def _sizing(c: Comparison, sizing: BurnSizing | None) -> dict[str, Any]:
    scenario, mass = c.scenario, c.vmsim["system.mass"]
    figures = {
        "duration": scenario.run.duration,
        "step": scenario.run.step,
        "initial_mass": mass[0],
        "propellant_used": mass[0] - mass[-1],
        "delta_v": c.vmsim["system.delta_v"][-1] if "system.delta_v" in c.vmsim else None,
        "mass_flows": mass_flows(scenario),
        "thrust_torque": thrust_torque(scenario),
        "gravity_gradient_scale": gravity_gradient_scale(scenario),
    }
    if sizing is not None:
        figures |= {
            "engine": sizing.engine,
            **sizing.chosen_engine._asdict(),
            "propellant": sizing.propellant,
            "tank_radius": sizing.tank_radius,
            "fill": sizing.fill,
            "slosh_frequency": sizing.slosh(1.0).frequency,
            "ideal_delta_v": sizing.ideal_delta_v,
        }
    return {name: jax.tree.map(lambda v: np.asarray(v).tolist(), v) for name, v in figures.items()}


def _why_they_differ(summary: dict[str, Any]) -> str:
    ours, theirs = (_WHERE[where] for where in summary["gravity"].values())
    before, after = (
        abs(s["semi_major_axis_rise"]["gap"]) for s in (summary, summary["same_gravity"])
    )
    angle = np.degrees(summary["largest_differences"]["attitude"])
    return (
        f"The rises differ by {before:.3f} m because vmsim applied gravity {ours} and MJX "
        f"{theirs}. The field's change across the vehicle gives a torque, which turns it, and any "
        f"thrust with it, by up to {angle:.3g} degrees. With gravity {theirs} on both sides the "
        f"gap is {after:.1e} m."
    )
