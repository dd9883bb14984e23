"""The command, its result folders and its plots."""

import csv
import json

import numpy as np
import pytest
from vehicles import CASES, oscillator, rocket

import vmsim as vm

BURN = (CASES / "burn_orbit.toml").read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("thrust =", "trust =", 'engine.trust = 445.0 is not a known key. Did you mean "thrust"?'),
        ("445.0", '"445 kg"', 'engine.thrust = "445 kg" is in kilogram, which is the wrong kind'),
        ("922.5", "-922.5", "tank.mass = -922.5 is negative. It must be at least 0 kg"),
        ("1900.0]", "9000.0]", "hub.inertia = [1200.0, 2000.0, 9000.0] is impossible"),
        (
            'tank"\nthrust',
            'fuel"\nthrust',
            'engine.tank = "fuel" names no tank. Tanks here: "tank"',
        ),
        ("10.939036381514256", "1e7", "run.step = 0.05 is too long for effectors.slosh_x"),
        ("0.0010780076050295089", "500", "The run diverged after t = 0 s"),
    ],
)
def test_a_fault_gets_a_message_and_leaves_nothing(old, new, message, command, tmp_path):
    file = tmp_path / "burn.toml"
    file.write_text(BURN.replace(old, new))
    code, output, errors = command("run", file, "--out", tmp_path / "new" / "results")
    assert (code, output) == (1, "")
    assert errors.startswith(f"{file}: ")
    assert message in errors
    assert list(tmp_path.iterdir()) == [file]


def test_a_failure_while_writing_keeps_the_earlier_result(command, tmp_path, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    vm.save(rocket(), tmp_path / "rocket.toml")
    (tmp_path / "trajectory.csv").write_text("earlier")
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", full_disk)
    code, _, errors = command("run", tmp_path / "rocket.toml", "--out", tmp_path)
    assert code == 1
    assert "No space left on device" in errors
    assert {path.name for path in tmp_path.iterdir()} == {"rocket.toml", "trajectory.csv"}
    assert (tmp_path / "trajectory.csv").read_text() == "earlier"


def test_the_csv_has_full_precision_and_events_are_reported(command, tmp_path):
    scenario = rocket(**{"engine.burns": [[0, 300]]})
    vm.save(scenario, tmp_path / "rocket.toml")
    code, output, _ = command("run", tmp_path / "rocket.toml", "--out", tmp_path, "--no-plots")
    assert code == 0
    assert "at 196.133 s" in output
    with (tmp_path / "trajectory.csv").open() as file:
        speeds = [float(row["hub.velocity.z"]) for row in csv.DictReader(file)]
    np.testing.assert_array_equal(speeds, vm.simulate(scenario)["hub.velocity"][:, 2])
    description = json.loads((tmp_path / "run.json").read_text())
    assert (description["format"], description["units"]["hub.omega"]) == (1, "rad/s")
    assert description["events"] == {"tank.dry": pytest.approx(196.133)}
    assert not list(tmp_path.glob("*.png"))


def test_a_users_name_stays_text(command, tmp_path):
    name = '_r\N{LATIN SMALL LETTER E WITH ACUTE}, "$\\x$"'
    scenario = oscillator()
    scenario = scenario.replace(effectors={name: scenario.effectors["spring"]})
    vm.save(scenario, tmp_path / "named.toml")
    assert command("run", tmp_path / "named.toml", "--out", tmp_path)[0] == 0
    with (tmp_path / "trajectory.csv").open(encoding="utf-8") as file:
        assert f"{name}.displacement" in next(csv.reader(file))
    legend = vm.plot(vm.simulate(scenario))["spring_masses"].axes[0].get_legend()
    assert [text.get_text() for text in legend.get_texts()] == [name]


def test_the_audit_command_lists_the_work(command, tmp_path):
    vm.save(oscillator().set({"spring.damping": 100}), tmp_path / "damped.toml")
    code, output, _ = command("audit", tmp_path / "damped.toml")
    assert code == 0
    work = next(line for line in output.splitlines() if line.startswith("spring")).split()[1]
    assert float(work) == pytest.approx(-0.04 * (1 - np.exp(-0.64)), rel=0.01)


def test_a_missing_file_and_an_unknown_flag_exit_with_an_error(command, tmp_path):
    code, _, errors = command("run", tmp_path / "none.toml")
    assert code == 1
    assert "none.toml cannot be read" in errors
    assert command("run", "burn.toml", "--no-plot")[0] != 0
