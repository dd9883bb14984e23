"""Whole vehicles give the same numbers, and fail alike, on both back ends of a sweep."""

import warnings

import jax.numpy as jnp
import numpy as np
import pytest
from vehicles import CASES, FirstOrder, first_order, tree

import vmsim as vm
from vmsim.native import kernel

pytestmark = pytest.mark.optimized
# The implicit solver's complex numbers leave one case to XLA.
NAMES = sorted({path.stem for path in CASES.glob("*.toml")} - {"cable_release"})


def assert_same(runs, alone, run):
    """To rounding, against the size of each output. Zero in theory, it is rounding alone."""
    for name, value in alone.items():
        swept = runs[name] if name == "time" else runs[name][run]
        size = np.abs(value).max() + 1e-3
        np.testing.assert_allclose(swept, value, 0, 1e-9 * size, err_msg=name)


def assert_native_agrees(scenario):
    path = "hub.mass"
    values = scenario.get(path) * np.array([1.0, 1.01])
    runs = vm.sweep(scenario, {path: values}, backend="native")
    for run, value in enumerate(values):
        assert_same(runs, vm.simulate(scenario.set({path: value})), run)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.extended] * (name == "sinking_sphere"))
        for name in NAMES
    ],
)
def test_each_case(name, monkeypatch):
    monkeypatch.setattr(kernel, "_MOST_OPERATIONS", 60_000)  # For the sphere's mesh.
    assert_native_agrees(vm.load(CASES / f"{name}.toml"))


@pytest.mark.slow
def test_random_trees():
    for numbers in range(3):
        assert_native_agrees(tree(6, numbers))


@pytest.mark.slow
def test_a_steered_burn_on_noisy_sensors():
    burn = vm.reference_burn(duration=20, sample=5).set({"engine.gimbal": [0, 0]})
    sensors = {
        "gyro": vm.Gyro(period=0.1, noise=1e-5, drift=1e-7),
        "tracker": vm.StarTracker(period=0.5, noise=1e-4),
    }
    readings = {"omega": "gyro.omega", "attitude": "tracker.attitude"}
    limits = {"max_angle": "5 deg", "max_rate": "10 deg/s", "along_velocity": [0, 0, 1]}
    loop = vm.GimbalPD(actuator="engine", period=0.1, kp=0.2, kd=1, **limits, **readings)
    parts = {"effectors": {**burn.effectors, **sensors}, "controllers": {"loop": loop}}
    assert_native_agrees(burn.replace(**parts))


def test_runs_that_switch_at_their_own_times():
    scenario, periods = first_order(-0.5, 2.0), np.array([0.1, 0.13, 0.25, 0.7, 0.031])
    runs = vm.sweep(scenario, {"c.period": periods}, backend="native")
    for run, period in enumerate(periods):
        assert_same(runs, vm.simulate(scenario.set({"c.period": period})), run)


class Runaway(FirstOrder):
    """With `a` above zero it is infinite at t = 1 / a. Its output is NaN once x is below a half."""

    def rates(self, now):
        return {"x": self.a * now.x["x"] ** 2}

    def outputs(self, now):
        return {"root": jnp.sqrt(now.x["x"] - 0.5)}


FAILURES = {
    "fixed": (vm.Run(duration=2, sample=0.5, step=0.01), {"DIVERGED"}),
    "adaptive": (vm.Run(duration=2, sample=0.5), {"DIVERGED", "STALLED"}),
    "short of steps": (vm.Run(duration=2, sample=0.5, max_steps=12), {"TOO_MANY_STEPS"}),
}


@pytest.mark.parametrize(
    "kind", [pytest.param(k, marks=[pytest.mark.slow] * (k != "fixed")) for k in FAILURES]
)
def test_runs_fail_alike(kind):
    run, expected = FAILURES[kind]
    scenario, values = vm.Scenario(run=run, objects={"p": Runaway()}), [0.1, 0.9, -0.2, -3, 0]
    with warnings.catch_warnings(action="ignore"):
        ours, theirs = (vm.sweep(scenario, {"p.a": values}, backend=b) for b in ("native", "xla"))
    assert {vm.Status(code).name for code in ours["status"].values} >= {"OK", *expected}
    np.testing.assert_array_equal(ours["status"], theirs["status"])
    np.testing.assert_array_equal(ours["reason"], theirs["reason"])
    np.testing.assert_allclose(ours["p.x"], theirs["p.x"], 1e-12)
