"""What to plot: named curves with their labels, apart from how they are drawn."""

from typing import NamedTuple

import jax
import numpy as np

from vmsim.maths.rotations import mrp_from_quaternion
from vmsim.simulation.trajectory import Trajectory
from vmsim.twin.comparison import UNITS, Comparison

_DIFFERENCE_TITLES = {
    "semi_major_axis": "Semi-major axis",
    "position": "Hub position",
    "masses": "Masses",
    "rate": "Body rates",
    "attitude": "Attitude",
    "pendulum": "Pendulum direction",
    "spring_masses": "Spring-mass displacement",
}


class Panel(NamedTuple):
    """One set of axes against time."""

    title: str
    label: str
    curves: dict[str, np.ndarray]


def history_panels(trajectory: Trajectory) -> dict[str, Panel]:
    """The panels that this trajectory has something to show in."""

    def get(name: str) -> np.ndarray:
        return np.asarray(trajectory[name])

    def by_axis(values: np.ndarray, prefix: str = "") -> dict[str, np.ndarray]:
        return {prefix + axis: column for axis, column in zip("xyz", values.T, strict=True)}

    def ending(output: str, unit: str, ndim: int = 1) -> dict[str, np.ndarray]:
        names = (n for n in trajectory if n.endswith(f".{output}") and not n.startswith("system."))
        fitting = (n for n in names if trajectory.unit(n) == unit and get(n).ndim == ndim)
        return {name.removesuffix(f".{output}"): get(name) for name in fitting}

    panels = {}
    if "orbit.semi_major_axis" in trajectory:
        axis = get("orbit.semi_major_axis")
        rise = {"orbit": (axis - axis[0]) / 1e3}
        panels["orbit_rise"] = Panel("Rise of the semi-major axis", "Rise (km)", rise)
    else:
        velocity = get("system.com_velocity")
        change = by_axis(velocity - velocity[0])
        panels["velocity"] = Panel("Velocity of the center of mass", "Change (m/s)", change)
    rates = by_axis(np.degrees(get("hub.omega")))
    attitude = by_axis(np.asarray(jax.jit(mrp_from_quaternion)(get("hub.attitude"))))
    swings = {}
    for name, rod in ending("direction", "", ndim=2).items():
        start = rod[0]
        angle = np.arctan2(np.linalg.norm(np.cross(rod, start), axis=1), rod @ start)
        swings[name] = np.degrees(angle)
    slides = {name: 1e3 * x for name, x in ending("displacement", "m").items()}
    panels |= {
        "masses": Panel("Liquid masses", "Mass (kg)", ending("mass", "kg")),
        "rates": Panel("Body rates", "Rate (deg/s)", rates),
        "attitude": Panel("Attitude", "Modified Rodrigues parameter", attitude),
        "pendulum": Panel("Pendulum swing", "Angle from the initial direction (deg)", swings),
        "spring_masses": Panel("Spring masses", "Displacement (mm)", slides),
    }
    return {name: panel for name, panel in panels.items() if panel.curves}


def difference_panels(comparison: Comparison) -> dict[str, Panel]:
    runs = {"vmsim against MJX": comparison.differences()}
    if comparison.matched is not None:
        ours, theirs = comparison.summary["gravity"].values()
        runs = {
            f"gravity: vmsim {ours}, MJX {theirs}": comparison.differences(),
            f"gravity: both {theirs}": comparison.differences(matched=True),
        }
    return {
        name: Panel(
            f"{title}: vmsim against MJX",
            f"Difference ({UNITS[name]})",
            {label: run[name] for label, run in runs.items()},
        )
        for name, title in _DIFFERENCE_TITLES.items()
        if all(name in run for run in runs.values())
    }
