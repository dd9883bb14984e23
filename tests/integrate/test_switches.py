"""Ignition, cut-off and running dry, against the rocket equation."""

import functools

import jax
import numpy as np
import pytest
from vehicles import G0, STEPPING, rocket

import vmsim as vm

pytestmark = [pytest.mark.core, pytest.mark.parametrize("stepping", STEPPING)]
EXHAUST = 200 * G0
FLOW = 100 / EXHAUST


def speed_after(seconds):
    return EXHAUST * np.log(110 / (110 - FLOW * seconds))


@functools.cache
def slopes(stepping):
    def results(scenario):
        trajectory = vm.simulate(scenario)
        speed, dry = trajectory["hub.velocity.z"], trajectory.events["tank.dry"]
        return {
            "speed": speed[-1],
            "at 20 s": speed[2],
            "dry": dry,
            "left": trajectory["tank.mass"][-1],
        }

    return jax.jit(jax.jacrev(results))


def gradients(stepping, **changes):
    jacobian = slopes(stepping)(rocket(stepping, **changes))
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(jacobian))
    return jacobian


@pytest.mark.parametrize("burn", [(10, 60), (3.03, 3.05), (500, 501), (0, 0.02), (599.99, 600)])
def test_a_burn_lasts_exactly_as_long_as_asked(stepping, burn):
    trajectory = vm.simulate(rocket(stepping, **{"engine.burns": [burn]}))
    seconds = burn[1] - burn[0]
    assert trajectory["hub.velocity.z"][-1] == pytest.approx(speed_after(seconds), rel=1e-9)
    assert 10 - trajectory["tank.mass"][-1] == pytest.approx(FLOW * seconds, rel=1e-9)


def test_a_dry_tank_stops_its_engine(stepping):
    trajectory = vm.simulate(rocket(stepping, **{"engine.burns": [[0, 300]]}))
    assert trajectory.events["tank.dry"] == pytest.approx(196.133, abs=1e-9)
    assert trajectory["system.delta_v"][-1] == pytest.approx(EXHAUST * np.log(1.1), rel=1e-10)
    assert trajectory["tank.mass"].min() == 0
    assert trajectory["hub.acceleration.z"][0] == pytest.approx(100 / 110, rel=1e-14)


@pytest.mark.parametrize("changes", [{"engine.burns": [[700, 800]]}, {"tank.mass": 0}])
def test_nothing_moves_without_a_burn_or_without_propellant(stepping, changes):
    trajectory = vm.simulate(rocket(stepping, **changes))
    assert (trajectory["system.mass"] == trajectory["system.mass"][0]).all()
    assert not trajectory["hub.velocity"].any()


@pytest.mark.parametrize("ignition", [10, 0, 12.34])
def test_gradient_by_ignition_and_cut_off(stepping, ignition):
    jacobian = gradients(stepping, **{"engine.burns": [[ignition, ignition + 50]]})
    slope = 100 / (110 - FLOW * 50)
    np.testing.assert_allclose(jacobian["speed"].effectors["engine"].burns, [[-slope, slope]], 1e-9)
    early = -100 / (110 - FLOW * (20 - ignition))
    np.testing.assert_allclose(
        jacobian["at 20 s"].effectors["engine"].burns, [[early, 0]], 1e-9, 1e-12
    )


def test_gradient_through_running_dry(stepping):
    jacobian = gradients(stepping, **{"engine.burns": [[0, 300]]})
    assert jacobian["speed"].effectors["tank"].mass == pytest.approx(EXHAUST / 110, rel=1e-9)
    assert jacobian["dry"].effectors["tank"].mass == pytest.approx(1 / FLOW, rel=1e-9)
    assert jacobian["speed"].effectors["engine"].thrust == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("seconds", [50, 100, 150, 170])
def test_gradient_when_a_tank_runs_dry_on_a_sample(stepping, seconds):
    load = 0.05 * seconds
    changes = {"engine.burns": [[0, 300]], "engine.thrust": 0.05 * EXHAUST, "tank.mass": load}
    slope = gradients(stepping, **changes)["speed"].effectors["tank"].mass
    assert slope == pytest.approx(EXHAUST / (100 + load), rel=1e-9)


def test_gradient_at_zero_thrust(stepping):
    jacobian = gradients(stepping, **{"engine.thrust": 0})
    assert jacobian["speed"].effectors["engine"].thrust == pytest.approx(50 / 110, rel=1e-10)


def test_gradient_at_an_empty_tank(stepping):
    jacobian = gradients(stepping, **{"tank.mass": 0, "engine.burns": [[0, 300]]})
    assert jacobian["speed"].effectors["tank"].mass == pytest.approx(EXHAUST / 100, rel=1e-9)
    assert jacobian["left"].effectors["tank"].mass == 0


@pytest.mark.slow
@pytest.mark.parametrize("ignition", [0.0, 10.0])
def test_gradient_by_an_ignition_on_a_sample_of_the_reference_burn(stepping, ignition):
    def slope(function):  # One-sided, and of second order.
        return (
            4 * function(ignition + 0.01) - function(ignition + 0.02) - 3 * function(ignition)
        ) / 0.02

    rise = rise_by_ignition(stepping)
    assert rise(ignition)[1] == pytest.approx(float(slope(lambda t: rise(t)[0])), rel=1e-6)


@functools.cache
def rise_by_ignition(stepping):
    burn = vm.reference_burn(duration=60, sample=5)
    burn = burn if stepping == "fixed" else burn.set({"run.step": None, "run.solver": None})

    def rise(ignition):
        axis = vm.simulate(burn.set({"engine.burns": [[ignition, 50.0]]}))["orbit.semi_major_axis"]
        return axis[-1] - axis[0]

    return jax.jit(lambda ignition: jax.jvp(rise, (ignition,), (1.0,)))
