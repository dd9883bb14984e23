"""Files that commit 6501a48 wrote still open, go on, and give the numbers that it gave."""

import json

import numpy as np
import pytest
from vehicles import ROOT

import vmsim as vm
from vmsim.report.study_results import load_sweep

STORED = ROOT / "tests" / "stored"
STUDIES = STORED / "studies-1"


@pytest.mark.parametrize("name", ["hopper", "tow"])
def test_a_checkpoint_goes_on_to_the_same_end(name):
    """The hopper stands on the ground at the checkpoint. The tow has two solvers and noise."""
    scenario = vm.load(STORED / f"{name}-1" / "scenario.toml")
    halfway, then = (
        vm.load_checkpoint(STORED / f"{name}-1" / f"{n}.toml") for n in ("halfway", "end")
    )
    for start in (halfway, vm.start(scenario)):
        _, now = vm.resume(scenario, start)
        assert (list(now), now.outputs.events.keys()) == (list(then), then.outputs.events.keys())
        assert now.states.keys() <= then.states.keys()
        pairs = (now, then), (now.states, then.states), (now.outputs.events, then.outputs.events)
        for new, old in pairs:
            for key in new:
                np.testing.assert_allclose(new[key], old[key], 1e-8, 1e-9, err_msg=key)


def study(command, folder, name, *files):
    arguments = (STUDIES / file for file in ("scenario.toml", *files))
    assert command(name, *arguments, "--out", folder, "--no-plots")[0] == 0


def test_a_study_gives_the_same_sweep(command, tmp_path):
    study(command, tmp_path, "sweep", "sweep.toml")
    new, old = load_sweep(tmp_path / "sweep.nc"), load_sweep(STUDIES / "sweep.nc")
    assert list(new.variables) == list(old.variables)
    expected = old["spring.displacement"]
    np.testing.assert_allclose(new["spring.displacement"], expected, atol=1e-14)
    np.testing.assert_allclose(vm.replay(old, 3)["spring.displacement"], expected[3], atol=1e-14)


def test_a_linear_model_is_the_same(command, tmp_path):
    study(command, tmp_path, "linearize")
    with np.load(tmp_path / "linear.npz") as new, np.load(STUDIES / "linear.npz") as old:
        assert list(new) == list(old)
        for key in ("format", "states", "inputs", "outputs"):
            np.testing.assert_array_equal(new[key], old[key])
        for key in "ABCD":
            np.testing.assert_allclose(new[key], old[key], atol=1e-12)


def test_a_fit_is_the_same(command, tmp_path):
    study(command, tmp_path, "fit", "data.csv", "fit.toml")
    new, old = (json.loads((folder / "fit.json").read_text()) for folder in (tmp_path, STUDIES))
    assert list(new) == list(old)
    for key in ("format", "estimate", "covariance"):
        np.testing.assert_allclose(new[key], old[key], rtol=1e-6)
