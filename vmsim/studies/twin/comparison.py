"""One scenario run in vmsim and in MJX, and how far the two differ."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np

from vmsim.effectors.joints import SlidingBody
from vmsim.effectors.slosh import SphericalPendulum, SpringMass
from vmsim.effectors.sloshing_tank import SloshingTank
from vmsim.environment.gravity import PointGravity
from vmsim.maths.rotations import angle_between
from vmsim.scenario.scenario import Scenario
from vmsim.simulation.simulate import simulate
from vmsim.simulation.trajectory import Trajectory
from vmsim.studies.sizing.estimates import gravity_gradient_scale, mass_flows, thrust_torque
from vmsim.studies.sizing.reference import BurnSizing
from vmsim.views import View, Viewable

REPEATS = 5
_WHERE = {
    "center": "at the system's center of mass",
    "bodies": "at each body",
    "distributed": "over each body's whole mass",
}


class Timing(NamedTuple):
    """Wall-clock seconds."""

    warm_up: float
    """The first call, which compiles or reads the compile cache."""
    runs: tuple[float, ...]

    @property
    def median(self) -> float:
        return statistics.median(self.runs)


def time_interleaved(programs: Mapping[str, Callable[[], Any]]) -> dict[str, Timing]:
    rounds = [[_seconds(program) for program in programs.values()] for _ in range(1 + REPEATS)]
    columns = zip(*rounds, strict=True)
    return {name: Timing(c[0], c[1:]) for name, c in zip(programs, columns, strict=True)}


def _seconds(program: Callable[[], Any]) -> float:
    start = time.perf_counter()
    jax.block_until_ready(program())
    return time.perf_counter() - start


UNITS = {
    "attitude": "rad",
    "rate": "rad/s",
    "position": "m",
    "masses": "kg",
    "pendulum": "rad",
    "spring_masses": "m",
    "hinges": "rad",
    "slides": "m",
    "semi_major_axis": "m",
}
_NEAR_POLE = np.radians(80)


@dataclass(frozen=True, repr=False)
class Comparison(Viewable):
    """The runs, and a `summary` that holds only text and plain numbers."""

    scenario: Scenario
    vmsim: Trajectory
    mjx: Trajectory
    matched: Trajectory | None
    """vmsim again with gravity applied as in MJX; None if it already was."""
    mjcf: str
    timing: dict[str, Timing] = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)

    def differences(self, *, matched: bool = False) -> dict[str, np.ndarray]:
        """The size of each difference from MJX over time, in SI units and radians."""
        ours = self.matched if matched and self.matched is not None else self.vmsim
        return differences(self.scenario, ours, self.mjx)

    def _view(self) -> View:
        runs = {"As asked": self.differences()}
        if self.matched is not None:
            runs["With the same gravity"] = self.differences(matched=True)
        rows = [
            [name, *(f"{run[name].max():.1e}" for run in runs.values()), UNITS[name]]
            for name in runs["As asked"]
        ]
        return View("Largest differences between vmsim and MJX", ("Of", *runs, "Unit"), rows)


def run_both(ours: Scenario, theirs: Scenario, bob_inertia: Any, timing: bool) -> Comparison:
    """The two scenarios differ at most in where they apply gravity."""
    # MuJoCo takes a second to import, and plots do without it.
    from vmsim.studies.twin.twin import Twin

    twin = Twin(theirs, bob_inertia=bob_inertia)
    runs = {"vmsim": lambda: simulate(ours), "mjx": twin.simulate}
    times = time_interleaved(runs) if timing else {}
    a, b = (jax.device_get(run()) for run in runs.values())
    matched = None if applied(ours) == applied(theirs) else jax.device_get(simulate(theirs))
    return Comparison(ours, a, b, matched, twin.mjcf, times)


def applied(scenario: Scenario) -> str | None:
    """Where point gravity acts; None for any other field."""
    return scenario.gravity.applied if isinstance(scenario.gravity, PointGravity) else None


def differences(scenario: Scenario, a: Trajectory, b: Trajectory) -> dict[str, np.ndarray]:
    def gap(name: str) -> np.ndarray:
        change = np.asarray(a[name]) - np.asarray(b[name])
        return np.linalg.norm(change.reshape(len(change), -1), axis=1)

    def named(kind: Any) -> list[str]:
        return [name for name, e in scenario.effectors.items() if isinstance(e, kind)]

    chords = [gap(f"{name}.direction") for name in named(SphericalPendulum | SloshingTank)]
    groups = {
        "attitude": [jax.jit(angle_between)(a["hub.attitude"], b["hub.attitude"])],
        "rate": [gap("hub.omega")],
        "position": [gap("hub.position")],
        "masses": [gap(name) for name in b if name.endswith(".mass") and name in a],
        "pendulum": [2 * np.arcsin(np.minimum(chord / 2, 1)) for chord in chords],
        "spring_masses": [gap(f"{name}.displacement") for name in named(SpringMass)],
        "hinges": [gap(name) for name in b if name.endswith(".angle")],
        "slides": [gap(f"{name}.displacement") for name in named(SlidingBody)],
        "semi_major_axis": [gap(name) for name in b if name == "orbit.semi_major_axis"],
    }
    return {name: np.max(gaps, axis=0) for name, gaps in groups.items() if gaps}


def pendulums_near_pole(twin: Trajectory) -> list[str]:
    """Those for which the twin's two hinges came close to lining up, where it loses accuracy."""
    angles = [name for name in twin if name.endswith(".theta")]
    return [n.removesuffix(".theta") for n in angles if np.abs(twin[n]).max() > _NEAR_POLE]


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
