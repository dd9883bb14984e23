"""Whole runs in water: the audit, gradients, and the examples."""

import runpy

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from marine import RHO, G, afloat, randomized_boat, turn
from vehicles import ROOT, central_difference

import vmsim as vm
from vmsim.multibody.balance import contents, inflows
from vmsim.multibody.motion import evaluate
from vmsim.scenario.scenario import build_model
from vmsim.systems.system import Context

pytestmark = pytest.mark.slow


def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def test_the_audits_rates_balance_with_hulls_on_the_hub_and_on_a_joint():
    @jax.jit
    def books(scenario):
        time, state, discrete = (model := build_model(scenario)).start()
        rate = evaluate(model, Context(time, state, discrete)).rate
        change = jax.jvp(lambda y: contents(model, Context(time, y, discrete)), (state,), (rate,))[
            1
        ]
        return change, inflows(model, Context(time, state, discrete)), rate.delta_v_vector

    change, sources, felt = jax.device_get(books(randomized_boat()))
    for index, rate in enumerate(change):
        np.testing.assert_allclose(sum(flow[index] for flow in sources.values()), rate, 1e-11)
    pushes = [
        sources[name].momentum for name in ("hull", "float", "fin", "screw", "tank", "engine")
    ]
    assert np.linalg.norm(pushes, axis=1).min() > 1
    np.testing.assert_allclose(felt * sources["gravity"].momentum[2] / G, sum(pushes), 1e-11)


def test_the_reverse_gradient_of_a_drop_into_waves_matches_finite_differences():
    hull = vm.Hull(shape="box", size=[1, 0.8, 0.6], resolution=24, drag=0.8, density=500)
    drop = afloat(
        {"hull": hull},
        vm.Water(density=RHO, wave_amplitude=0.1, wave_period=3),
        run=vm.Run(duration=0.8, sample=0.4, step=0.02),
        initial=vm.Initial(position=[0, 0, -0.7], attitude=turn([1, 2, 0], 0.4)),
    )

    def score(values):
        run = vm.simulate(drop.set(values))
        ends = [run[name][-1] for name in ("hub.position", "hub.omega", "hull.submerged")]
        return jnp.hstack(ends) @ np.arange(1.0, 8), run["hull.submerged"]

    # Gravity stays vertical, which a traced value is not checked for.
    values = {path: v for path, v in drop.parameters().items() if not path.startswith("gravity")}
    both = jax.jit(jax.value_and_grad(score, has_aux=True))
    (_, submerged), gradient = both(values)
    assert submerged[0] == 0 < submerged[-1]
    assert all(np.isfinite(slopes).all() for slopes in gradient.values())
    for path in (
        "hull.size",
        "hull.drag",
        "hull.attitude",
        "water.wave_period",
        "initial.position",
    ):
        direction = np.cos(np.arange(np.size(values[path]))).reshape(np.shape(values[path]))

        def moved(step, path=path, direction=direction):
            return both(values | {path: values[path] + step * direction})[0][0]

        expected = float(central_difference(moved, 0.0, 1e-6))
        assert np.vdot(gradient[path], direction) == pytest.approx(expected, rel=1e-6), path


def test_the_buoy_rides_the_waves_and_drifts_with_the_current(tmp_path):
    run = example("buoy")["main"](tmp_path)
    assert np.corrcoef(-run["hub.position.z"], run["water.elevation"])[0, 1] > 0.9
    afloat = run["system.mass"][0] / (1025 * np.pi * 0.6**2 * 2.4)
    assert np.mean(run["can.submerged"]) == pytest.approx(float(afloat), rel=0.01)
    assert run["hub.position.y"][-1] == pytest.approx(0.2 * 90, rel=1e-9)
    assert (tmp_path / "buoy.png").exists()
    assert {"height", "track"} <= set(vm.plot(run))


def test_the_underwater_vehicle_holds_its_depth_and_heading_and_ends_neutral(tmp_path):
    names = example("underwater_vehicle")
    run = names["main"](tmp_path)
    late = np.asarray(run.time) > 90
    np.testing.assert_allclose(run["hub.position.z"][late], 12, atol=0.02)
    heading = names["pitch_and_heading"](run["hub.attitude"][late])[1]
    np.testing.assert_allclose(np.degrees(heading), 60, atol=0.1)
    assert run["system.mass"][-1] == pytest.approx(1025 * 4 / 3 * np.pi * 0.008, abs=0.005)


def test_the_best_glide_is_near_35_degrees(tmp_path):
    """At a fixed net weight and drag, the level speed goes as sqrt(sin) cos, which peaks there."""
    first, best = example("glider")["main"](tmp_path)
    assert best.converged
    north, _, down = np.array([run["hub.velocity"] for run in (first, best.trajectory)]).T
    angles = np.median(np.arctan2(np.abs(down), north), 0)
    assert np.degrees(angles[1]) == pytest.approx(35.3, abs=4)
    # The steeper glide also has less induced drag, so it gains more than this.
    before, after = np.sqrt(np.sin(angles)) * np.cos(angles)
    assert best.objective / first["hub.position.x"][-1] > after / before > 1.05
    assert (np.diff(np.sign(down[1:, 1])) != 0).sum() >= 5
