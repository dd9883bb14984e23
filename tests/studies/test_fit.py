"""Fits of a damped spring, whose motion has a closed form. The fast ones share one program."""

import csv
import json

import numpy as np
import pytest
from scipy.optimize import curve_fit
from vehicles import ROOT, oscillator

import vmsim as vm
from vmsim.studies.search.unknowns import Unknowns
from vmsim.studies.study_file import load_fit_study

pytestmark = pytest.mark.optimized

TIMES = np.sort(np.random.default_rng(0).uniform(0, 40, 240))
TIMES = TIMES[(TIMES < 15) | (TIMES > 22)]
TRUTH = {"spring.stiffness": 8.0, "spring.damping": 0.1, "spring.displacement": 0.1}
GUESS = oscillator(duration=40, step=0.025).set(
    {"spring.stiffness": 5.6, "spring.damping": 0.13, "spring.displacement": 0.07}
)
# Only ratios to the mass show in the motion, so a narrow prior on it holds the rest.
FREE = dict.fromkeys(TRUTH) | {"spring.mass": vm.Normal(sigma=1e-7)}
NOISE = 0.004


def motion(t, stiffness, damping, start):
    decay = damping / 4
    rate = np.sqrt(stiffness / 2 - decay**2)
    return start * np.exp(-decay * t) * (np.cos(rate * t) + decay / rate * np.sin(rate * t))


CLEAN = motion(TIMES, *TRUTH.values())
NOISY = CLEAN + np.random.default_rng(1).normal(0, NOISE, len(TIMES))


def fit(values=NOISY, changes=None, guess=GUESS, **options):
    data = {"time": TIMES, "spring.displacement": values}
    return vm.fit(guess, data, FREE | (changes or {}), **options)


def of_truth(mapping):
    return np.array([mapping[path] for path in TRUTH])


@pytest.fixture(scope="module")
def result():
    return fit()


@pytest.mark.core
@pytest.mark.parametrize("noise", [None, "5 mm"])
def test_estimates_and_covariance_equal_those_of_the_closed_form(noise):
    sigma = noise and np.full(len(TIMES), 0.005)
    values, covariance = curve_fit(motion, TIMES, NOISY, of_truth(TRUTH), sigma, bool(noise))
    found = fit(noise=noise)
    assert (found.converged, found.notes) == (True, [])
    np.testing.assert_allclose((of_truth(found) - values) / of_truth(found.sigma), 0, atol=0.01)
    np.testing.assert_allclose(found.covariance[:3, :3], covariance, rtol=0.01)
    np.testing.assert_allclose(
        found.residuals["spring.displacement"], NOISY - motion(TIMES, *values), atol=1e-5
    )


def test_the_model_is_taken_at_the_exact_times():
    np.testing.assert_allclose(of_truth(fit(CLEAN)), of_truth(TRUTH), rtol=1e-6)


@pytest.mark.parametrize("stiffness", [4, 16])
def test_local_minima_are_passed_without_compiling(stiffness, result, compilations):
    trapped = curve_fit(motion, TIMES, NOISY, [stiffness, 0.13, 0.07], bounds=(0, [99, 0.5, 1]))[0]
    assert abs(trapped[0] - 8) > 1
    found = fit(guess=GUESS.set({"spring.stiffness": stiffness}))
    assert found["spring.stiffness"] == pytest.approx(result["spring.stiffness"], abs=1e-4)
    assert not compilations


def test_a_hopeless_guess_is_reported_and_more_starts_save_it():
    far = GUESS.set({"spring.stiffness": 300})
    with pytest.warns(UserWarning, match="more than noise.*try more starts"):
        fit(guess=far)
    found = fit(guess=far, starts={"spring.stiffness": [300, 1e9, 11]})  # The second diverges.
    assert found["spring.stiffness"] == pytest.approx(8, abs=0.02)


def test_a_symmetry_is_named_and_spares_the_other_estimates(result):
    found = fit(changes={"spring.mass": None})
    (changes,) = found.undetermined
    fractions = {path: change / found[path] for path, change in changes.items()}
    assert list(fractions) == ["spring.stiffness", "spring.damping", "spring.mass"]
    np.testing.assert_allclose(list(fractions.values()), fractions["spring.mass"], rtol=1e-6)
    assert "cannot separate spring.stiffness, spring.damping and spring.mass" in repr(found)
    assert found.sigma["spring.mass"] == np.inf
    path = "spring.displacement"
    assert found.sigma[path] == pytest.approx(result.sigma[path], rel=1e-3)


def test_a_wide_prior_leaves_that_combination_weak():
    found = fit(changes={"spring.mass": vm.Normal(sigma="10 %")})
    assert found.sigma["spring.stiffness"] == pytest.approx(0.8, rel=0.01)
    assert found.undetermined[0]["spring.mass"] == pytest.approx(0.2, rel=0.02)
    assert "fits within one sigma" in found.notes[0]


def test_a_prior_and_the_data_weigh_by_their_variances():
    path, alone = "spring.displacement", fit(noise=NOISE)
    value, sigma = alone[path], alone.sigma[path]
    both = fit(noise=NOISE, changes={path: vm.Normal(mean=value + 2 * sigma, sigma=sigma)})
    assert (both[path] - value) / sigma == pytest.approx(1, abs=0.02)
    assert both.sigma[path] == pytest.approx(sigma / 2**0.5, rel=0.02)


def test_a_bound_holds_and_is_named():
    found = fit(changes={"spring.damping": ("0.105 N s/m", None)})
    assert found["spring.damping"] == pytest.approx(0.105)
    assert "spring.damping is at its lower bound" in found.notes[0]


@pytest.mark.parametrize("loss", ["huber", "cauchy"])
def test_a_robust_loss_withstands_outliers(loss, result):
    spiked = NOISY + 0.5 * (np.arange(len(TIMES)) % 20 == 1)
    found, sigma = fit(spiked, loss=loss), of_truth(result.sigma)
    assert (np.abs(of_truth(found) - of_truth(result)) < 1.5 * sigma).all()
    # Either loss is 95 % efficient, and 95 % of the points are left.
    np.testing.assert_allclose(of_truth(found.sigma), sigma / 0.95, rtol=0.03)
    assert (of_truth(fit(spiked).sigma) > 10 * sigma).all()


def test_outliers_do_not_make_a_local_minimum_look_best(result):
    spiked = NOISY + 0.5 * (np.arange(len(TIMES)) % 20 == 1)
    found = fit(spiked, loss="huber", starts={"spring.stiffness": [300, 8]})
    assert found["spring.stiffness"] == pytest.approx(result["spring.stiffness"], abs=0.01)


def test_noise_that_is_stated_too_small_is_reported():
    with pytest.warns(UserWarning, match="more than noise"):
        fit(noise=NOISE / 3)


def test_the_plots_show_the_data_and_the_residuals(result):
    left, right = vm.plot_fit(result).axes
    np.testing.assert_array_equal(left.lines[0].get_xydata(), np.c_[TIMES, NOISY])
    np.testing.assert_allclose(right.lines[1].get_ydata(), NOISY - CLEAN, atol=NOISE / 2)
    image = vm.plot_correlations(result).axes[0].images[0].get_array()
    np.testing.assert_allclose(np.diag(image), 1)


def test_the_command_writes_its_folder_or_nothing(result, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    vm.save(GUESS, "guess.toml")
    np.savetxt("x.csv", np.c_[TIMES, 1e3 * NOISY], "%.17g", ",", header="time,x (mm)")
    (tmp_path / "fit.toml").write_text(
        'format = 1\n[vary]\nspring.damping = [0, 1]\nspring.displacement = "free"\n'
        'spring.mass = { type = "normal", sigma = 1e-7 }\n'
    )
    arguments = ["fit", "guess.toml", "x.csv", "fit.toml", "--parameter", "spring.stiffness"]
    code, _, errors = command(*arguments)
    assert (code, (tmp_path / "results").exists()) == (1, False)
    assert errors.startswith('x.csv: The column "x (mm)" matches no output.')

    code, output, errors = command(*arguments, "--column", "x=spring.displacement")
    assert (code, errors) == (0, "")
    assert "converged" in output
    summary = json.loads((tmp_path / "results" / "fit.json").read_text())
    rows = list(csv.DictReader((tmp_path / "results" / "estimates.csv").read_text().splitlines()))
    assert (summary["format"], summary["parameter"]) == (1, list(FREE))
    assert float(rows[0]["sigma"]) == pytest.approx(result.sigma["spring.stiffness"], rel=1e-3)
    fitted = vm.load("results/fitted.toml")
    assert fitted.get("spring.stiffness") == pytest.approx(result["spring.stiffness"], rel=1e-5)
    assert {path.stem for path in tmp_path.glob("results/*.png")} == {"residuals", "correlations"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"changes": {"spring.damping": 0.2}}, "not a pair of bounds"),
        ({"changes": {"spring.damping": (1, 2)}}, "= 0.13 is outside its bounds, from 1 to 2"),
        ({"changes": {"spring.damping": (-2, -1)}}, "has no room to change"),
        ({"changes": {"spring.axis": (0, 1)}}, "take no bounds"),
        ({"changes": {"spring.mass": vm.Normal(sigma=0)}}, "sigma is zero"),
        ({"noise": {"spring.rate": 1}}, "is not a measured output"),
        ({"noise": "1 kg"}, "wrong kind of unit"),
        ({"loss": "hubert"}, 'Did you mean "huber"'),
        ({"starts": {"hub.mass": [1]}}, "is not among the parameters"),
        ({"starts": {"spring.mass": [-1]}}, "outside its bounds"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(vm.InputError, match=message):
        fit(**options)


def test_the_manuals_study_file_is_read(tmp_path):
    text = (ROOT / "docs" / "fitting.md").read_text().split("```toml\n")[1].split("```")[0]
    (tmp_path / "fit.toml").write_text(text)
    study = load_fit_study(tmp_path / "fit.toml")
    unknowns = Unknowns(vm.reference_burn(), study.vary)
    assert (unknowns.high.tolist(), study.loss) == ([0.75, np.inf, np.inf], "huber")


def test_a_guess_that_cannot_run_says_why():
    with pytest.raises(vm.SimulationError, match=r"starting values fails.*too long for effectors"):
        fit(guess=GUESS.set({"spring.stiffness": 1e9}))


def test_uneven_samples_keep_the_runs_figures_right():
    run = vm.Run(duration=4, step=1, sample_times=[2.1, 1, "1000 ms", 3])
    assert run.times().tolist() == [0, 1, 2.1, 3, 4]
    assert (run.interval(), run.steps_per_sample(), run.longest_step()) == (2.1 - 1, 2, 1)
    for keys, message in [({"duration": 2}, "ends before"), ({"sample": 1}, "beside sample_times")]:
        with pytest.raises(vm.InputError, match=message):
            vm.Run(**{"duration": 4, "sample_times": [3]} | keys)


def test_uneven_samples_survive_a_file(tmp_path):
    scenario = oscillator(sample=None, sample_times=TIMES / 10)
    vm.save(scenario, tmp_path / "s.toml")
    assert vm.load(tmp_path / "s.toml").run == scenario.run


@pytest.mark.slow
def test_an_attitude_is_found_from_quaternions_of_either_sign():
    """A sphere turns evenly, so each quaternion is the first one times a turn about z."""
    times, start, random = np.linspace(0.1, 5, 100), [0.5, 0.5, -0.5, 0.5], np.random.default_rng(2)
    (w, x, y, z), c, s = start, np.cos(0.4 * times), np.sin(0.4 * times)
    exact = np.c_[w * c - z * s, x * c + y * s, y * c - x * s, z * c + w * s]
    measured = (exact + random.normal(0, 1e-3, exact.shape)) * random.choice([-1, 1], (100, 1))
    ball = vm.Scenario(
        run=vm.Run(duration=5, step=0.02),
        hub=vm.Hub(mass=1, inertia=[1, 1, 1]),
        initial=vm.Initial(attitude=[0.7, 0.4, -0.3, 0.5], omega=[0, 0, 0.8]),
    )
    data = {"time": times, "hub.attitude": measured}
    found = vm.fit(ball, data, "initial.attitude", noise=1e-3)
    np.testing.assert_allclose(found["initial.attitude"], start, atol=4e-4)
    expected = 1e-6 / 100 * (np.eye(4) - np.outer(start, start))
    np.testing.assert_allclose(found.covariance, expected, atol=1e-11)
    assert found.notes == []
    # A prior as strong as the data, which is 2e-4 rad about each axis, halves the variance.
    prior = {"initial.attitude": vm.Normal(sigma=2e-4)}
    both = vm.fit(ball.set({"initial.attitude": start}), data, prior, noise=1e-3)
    np.testing.assert_allclose(both.covariance, expected / 2, atol=1e-11)
