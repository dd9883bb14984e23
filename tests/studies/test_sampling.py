"""The inputs of a sweep."""

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.transform import Rotation
from vehicles import rocket

import vmsim as vm
from vmsim.studies.varying.sampling import METHODS, Draws, bind_laws, make_inputs
from vmsim.studies.varying.targets import find_targets

ROCKET = rocket()


def inputs(values, **draws):
    return make_inputs(ROCKET, values, Draws(**draws).checked())


def test_arrays_pair_up_and_repeat_at_every_point_of_the_grids():
    table = inputs(
        {
            "engine.thrust": ["1 kN", 5],
            "hub.mass": vm.Grid(range(50, 53)),
            "engine.isp": vm.Normal(sigma=1),
            "tank.position": vm.Grid(np.eye(3)[:2]),
        }
    )
    np.testing.assert_array_equal(table["engine.thrust"], [1000, 5] * 6)
    np.testing.assert_array_equal(table["hub.mass"], np.repeat([50, 51, 52], 4))
    np.testing.assert_array_equal(table["tank.position"][:, 1], [0, 0, 1, 1] * 3)
    np.testing.assert_array_equal(table["engine.isp"], np.tile(table["engine.isp"][:2], 6))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("dispersion", "expected"),
    [
        (vm.Normal(sigma="2 %"), stats.norm(100, 2)),
        (vm.Normal(mean="0.2 kN", sigma="1 %"), stats.norm(200, 2)),
        (vm.Normal(sigma=10, low="-5 %", high=120), stats.truncnorm(-0.5, 2, 100, 10)),
        (vm.Uniform(80, 90), stats.uniform(80, 10)),
        (vm.Uniform(spread="5 %"), stats.uniform(95, 10)),
    ],
)
def test_draws_follow_their_distribution(dispersion, expected, method):
    drawn = inputs({"engine.thrust": dispersion}, runs=2000, method=method)["engine.thrust"]
    assert stats.kstest(drawn, expected.cdf).statistic < (0.04 if method == "random" else 0.003)


@pytest.mark.parametrize("method", ["latin", "sobol"])
def test_each_stratum_gets_one_run(method):
    table = inputs({"tank.position": vm.Uniform(0, 64)}, runs=64, method=method)["tank.position"]
    np.testing.assert_array_equal(np.sort(table.astype(int), axis=0).T, [range(64)] * 3)


def test_a_cone_is_filled_evenly_or_normally():
    values = {"engine.direction": vm.Cone(half_angle="60 deg")}
    x, y, z = inputs(values, runs=512, method="sobol")["engine.direction"].T
    assert stats.kstest(z, stats.uniform(0.5, 0.5).cdf).statistic < 0.005
    assert stats.kstest(np.arctan2(y, x), stats.uniform(-np.pi, 2 * np.pi).cdf).statistic < 0.005
    values = {"engine.direction": vm.Cone(sigma=0.01)}
    x, _, _ = inputs(values, runs=512, method="sobol")["engine.direction"].T
    assert stats.kstest(x, stats.norm(0, 0.01).cdf).statistic < 0.03


@pytest.mark.parametrize(
    ("path", "dispersion"),
    [
        ("engine.direction", vm.Cone(half_angle=0.02, sigma=0.02)),
        ("hub.inertia", vm.Normal(sigma=0.1)),
        ("tank.position", vm.Normal(sigma=[1, 0, 2], low=-0.5)),
        ("engine.burns", vm.Uniform(spread=1)),
        ("initial.attitude", vm.Normal(sigma=[0.01, 0.02, 0])),
    ],
)
def test_a_laws_moments_are_those_of_its_draws(path, dispersion):
    law = bind_laws(find_targets(ROCKET, [path]), {path: dispersion})[path]
    drawn = law.draw(stats.qmc.Sobol(law.width, rng=0).random(2**15)).reshape(2**15, -1)
    scale = law.covariance.max()
    np.testing.assert_allclose(np.cov(drawn.T), law.covariance, atol=2e-3 * scale)
    np.testing.assert_allclose(drawn.mean(0), law.mean.ravel(), atol=0.02 * scale**0.5)


@pytest.mark.parametrize("coefficient", [-0.7, 1.0])
def test_correlated_draws_keep_their_own_distributions(coefficient):
    values = {"engine.thrust": vm.Normal(sigma=2), "engine.isp": vm.Normal(sigma=5)}
    correlations = {tuple(values): coefficient}
    thrust, isp = inputs(values, runs=4096, method="sobol", correlations=correlations).values()
    assert np.corrcoef(thrust, isp)[0, 1] == pytest.approx(coefficient, abs=0.003)
    np.testing.assert_allclose([thrust.std(), isp.std()], [2, 5], rtol=0.003)


@pytest.mark.parametrize("method", METHODS)
def test_draws_follow_the_seed_and_not_the_order_of_the_paths(method):
    values = {"engine.thrust": vm.Normal(sigma=2), "engine.isp": vm.Normal(sigma=2)}
    first, turned, other = (
        inputs(v, runs=16, seed=seed, method=method)
        for v, seed in ((values, 1), (dict(reversed(values.items())), 1), (values, 2))
    )
    np.testing.assert_equal(first, turned)
    assert not np.isin(first["engine.isp"], other["engine.isp"]).any()
    assert not np.allclose(first["engine.thrust"] - 100, first["engine.isp"] - 200)


THRUST = {"engine.thrust": vm.Normal(sigma=1)}
THREE = dict.fromkeys(("engine.thrust", "engine.isp", "tank.mass"), vm.Normal(sigma=0.1))
CYCLE = dict(
    zip(
        [
            ("engine.thrust", "engine.isp"),
            ("engine.isp", "tank.mass"),
            ("tank.mass", "engine.thrust"),
        ],
        [0.9, 0.9, -0.9],
        strict=True,
    )
)


@pytest.mark.parametrize(
    ("values", "draws", "message"),
    [
        ({"engine.trust": [1]}, {}, 'Did you mean "engine.thrust"'),
        ({"engine.thrust": [1, 2], "hub.mass": [1, 2, 3]}, {}, "thrust has 2, hub.mass has 3"),
        (
            {"engine.isp": vm.Normal(sigma=150)},
            {"runs": 99},
            r"(?s)In run \d+, engine.isp = -.*truncate",
        ),
        ({"hub.mass": [5, 0]}, {}, "In run 1, hub.mass = 0.0 leaves a free hub without mass"),
        ({"engine.burns[0,0]": [5, 70]}, {}, "In run 1, .* ends before it starts"),
        ({"engine.thrust": [1, np.inf]}, {}, "In run 1, .* not finite"),
        ({"engine.thrust": [1, np.nan]}, {}, "not finite"),
        ({"engine.thrust": 5}, {}, "a value for each run"),
        ({"initial.omega": [1, 2, 3]}, {}, r"in the shape \(runs, 3\)"),
        ({"initial.omega": [[1, 2, 3]], "initial.omega.x": [1]}, {}, "sets what initial.omega"),
        ({"run.step": [0.1]}, {}, "part of the structure"),
        ({"hub.inertia.xy": [1], "hub.inertia.yx": [1]}, {}, "sets what hub.inertia.xy"),
        ({"engine.throttle": vm.Uniform("50 %", "90 %")}, {"runs": 5}, "a value or an offset"),
        ({"engine.thrust": vm.Normal(sigma=1, high=3)}, {"runs": 5}, "within 5 sigma"),
        ({"hub.inertia": vm.Normal(sigma=np.tri(3))}, {"runs": 5}, "not symmetric"),
        ({}, {}, "names no parameter"),
        (THRUST, {}, "runs is missing"),
        (THRUST, {"runs": 0}, "at least 1"),
        (THRUST, {"runs": 5, "seed": -1}, "is no seed"),
        (THRUST, {"runs": 5, "method": "sobel"}, 'Did you mean "sobol"'),
        (THRUST | {"hub.mass": [1, 2]}, {"runs": 5}, "differs from the 2 values"),
        (THRUST, {"runs": 5, "correlations": {("engine.thrust", "x"): 1}}, "no dispersed single"),
        (THREE, {"runs": 5, "correlations": CYCLE}, "cannot all hold"),
        ({"engine.thrust": vm.Normal(sigma="1 kg")}, {"runs": 5}, "thrust: sigma .* wrong kind"),
        ({"engine.thrust": vm.Uniform(9, 1)}, {"runs": 5}, "not below high"),
        ({"tank.leak": vm.Normal(sigma="1 %")}, {"runs": 5}, "nominal value of zero"),
        ({"hub.mass": vm.Cone(sigma=0.1)}, {"runs": 5}, "has no direction"),
    ],
)
def test_bad_inputs_are_refused_before_any_run(values, draws, message):
    with pytest.raises(vm.InputError, match=message):
        inputs(values, **draws)


def test_a_bad_pair_is_found_although_neither_value_is_extreme():
    values = {"tank.mass": [1, 5, 9], "tank.capacity": [2, 4, 10]}
    with pytest.raises(vm.InputError, match=r"In run 1, .* overfills"):
        vm.sweep(ROCKET.set({"tank.capacity": 10}), values)


def test_an_attitude_is_turned_about_its_own_axes():
    scenario = ROCKET.set({"initial.attitude": [1, 2, 3, 4]})
    values = {"initial.attitude": vm.Normal(sigma=["1 deg", 0, "3 deg"])}
    drawn = make_inputs(scenario, values, Draws(1024, 0, "sobol"))["initial.attitude"]
    nominal, turned = (Rotation.from_quat(q, scalar_first=True) for q in ([1, 2, 3, 4], drawn))
    angles = (nominal.inv() * turned).as_rotvec(degrees=True)
    np.testing.assert_allclose(angles.std(0), [1, 0, 3], atol=0.02)


def test_what_an_orbit_sets_is_no_parameter():
    scenario = ROCKET.replace(gravity=vm.PointGravity(body="earth"), orbit=vm.Orbit(altitude=5e5))
    assert "initial.velocity" not in scenario.parameters()
    with pytest.raises(vm.InputError, match="Vary the orbit's elements"):
        vm.sensitivity(scenario, "initial.velocity.x")
