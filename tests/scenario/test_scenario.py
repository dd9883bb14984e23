"""A scenario as a value, and as a file."""

import pytest
from vehicles import CASES, rocket

import vmsim as vm

BURN = (CASES / "burn_orbit.toml").read_text()


def test_a_solver_without_an_error_estimate_needs_a_step():
    with pytest.raises(vm.InputError, match="no error estimate"):
        vm.Run(duration=1, solver="rk4")


def test_setting_leaves_the_original_alone():
    scenario = rocket()
    scenario.set({"initial.omega.x": 1})
    scenario.get("initial.omega")[:] = 2
    with pytest.raises(ValueError, match="read-only"):
        scenario.initial.omega[0] = 3
    with pytest.raises(TypeError):
        scenario.effectors["other"] = 3
    assert not scenario.get("initial.omega").any()


@pytest.mark.parametrize(
    "data",
    [
        BURN.encode("utf-8-sig"),
        BURN.encode("utf-16"),
        BURN.replace("\n", "\r\n").encode(),
        BURN.replace("\n", "\r").encode(),
        BURN.replace('"rk4"', '"RK4"').replace('"thruster"', '"Thruster "').encode(),
    ],
    ids=["bom", "utf-16", "crlf", "cr", "capitals"],
)
def test_a_file_as_people_save_it_reads_the_same(data, tmp_path):
    (tmp_path / "saved.toml").write_bytes(data)
    assert vm.load(tmp_path / "saved.toml") == vm.load(CASES / "burn_orbit.toml")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "format is missing"),
        (b"format = 2", "upgrade vmsim"),
        (BURN.encode("utf-16")[:-1], "Save it as UTF-8"),
        (BURN.replace("445.0", "445,0").encode(), "The line reads: thrust = 445,0"),
        (BURN.replace("[hub]", "[hubb]").encode(), 'Did you mean "hub"'),
        (BURN.replace("isp = 234.0", "").encode(), r"effectors\.engine\.isp is missing"),
        (BURN.replace("effectors.engine", "effectors.orbit").encode(), "Choose another"),
        (
            BURN.replace("position = [-39", "position = [42164, 0, 0] #").encode(),
            "inside any real body",
        ),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_faulty_file_is_named_with_the_cause(data, message, tmp_path):
    (tmp_path / "saved.toml").write_bytes(data)
    with pytest.raises(vm.InputError, match=message) as error:
        vm.load(tmp_path / "saved.toml")
    assert "saved.toml" in str(error.value)
