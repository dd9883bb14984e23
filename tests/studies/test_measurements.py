"""Measurements as people have them: files, frames and arrays. Nothing here compiles a run."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from vehicles import oscillator

import vmsim as vm
from vmsim.simulation.simulate import shapes_of
from vmsim.studies.fitting.data import Measurements, match, read_columns
from vmsim.studies.fitting.regression import Regression
from vmsim.studies.fitting.weights import LOSSES, Priors
from vmsim.studies.search.unknowns import Unknowns

TIMES, RATES, SHIFTS = [0, 0.5, 2], np.radians([1.5, np.nan, -3]), [0.001, 0.002, np.nan]
HEADER = "time,hub.omega.x (deg/s),spring.displacement (mm)\n"
PLAIN = HEADER + "0,1.5,1\n0.5,,2\n2,-3,\n"


@pytest.fixture(scope="module")
def shapes():
    return shapes_of(oscillator())


def check(data, shapes, columns=None):
    found = match(*read_columns(data, columns), shapes)
    assert found.names == ("hub.omega.x", "spring.displacement")
    np.testing.assert_allclose(np.c_[found.times, found.values], np.c_[TIMES, RATES, SHIFTS])


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.upper(),
        PLAIN.replace("(", "\uff08").replace(")", "\uff09"),
        PLAIN.replace(HEADER, HEADER + "s,deg/s,mm\n"),
        "\ufeff" + PLAIN.replace("\n", ",\r\n"),
        PLAIN.replace(",", "\t").encode("utf-16"),
        PLAIN.replace(",", ";").replace(".5", ",5") + ";;\n",
        PLAIN.replace(".x", "_x").replace("(", "[").replace(")", "]").replace("-", "\u2212"),
        "Gyro, time, and more\nTime,12:00\n\n" + PLAIN.replace("0.5", ",,\n# lost\n0.5"),
        HEADER + "2,-3,NaN\n0,1.5,1\n1,,\n" + HEADER + '"0.5","#N/A","2"\n',
        "# t_ms hub.omega.x (°/s) spring.displacement\n0 1.5 1e-3\n500 nan 2e-3\n2000 -3 nan\n",
        ",Time,hub.omega.x,spring.displacement\n,[ms],[dps],[mm]\n0,0,1.5,1\n1,500,,2\n2,2e3,-3,\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_same_numbers(text, shapes, tmp_path):
    (tmp_path / "x.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    check(tmp_path / "x.csv", shapes)


def test_columns_are_chosen_renamed_and_given_units(shapes, tmp_path):
    (tmp_path / "x.csv").write_text("MET,mode,gx,d (mm)\n0,on,1.5,1\n500,on,,2\n2000,off,-3,\n")
    columns = {"met": "time (ms)", "gx": "hub.omega.x (deg/s)", "d": "spring.displacement"}
    check(tmp_path / "x.csv", shapes, columns)


@pytest.mark.parametrize(("clock", "naming"), [("time", {}), ("t", {}), ("t", {"t": "time"})])
def test_a_column_that_is_given_an_output_is_not_taken_for_the_time(clock, naming, shapes):
    data = {clock: TIMES, "T": RATES, "d": SHIFTS}
    check(data, shapes, {**naming, "T": "hub.omega.x", "d": "spring.displacement"})


@pytest.mark.parametrize("output", ["hub.attitude", "tracker.attitude", "probe.hub.attitude"])
def test_every_attitude_may_have_either_sign(output):
    model = np.tile([0.5, 0.5, -0.5, 0.5, 1.0], (3, 1))
    signs = np.array([[1] * 5, [-1] * 5, [1] * 5])
    names = (*(f"{output}.{letter}" for letter in "wxyz"), "spring.rate")
    data = Measurements(np.array(TIMES), names, ("",) * 5, signs * model)
    priors = Priors(Unknowns(oscillator(), "spring.mass"))
    regression = Regression(data, np.ones(5), LOSSES["squares"], priors)
    residuals = regression.residuals(SimpleNamespace(values=model))
    np.testing.assert_array_equal(residuals, np.c_[np.zeros((3, 4)), [0, -2, 0]])


def test_arrays_frames_and_datasets_give_the_same_numbers(shapes):
    plain = {"hub.omega.x": RATES, "spring.displacement": SHIFTS}
    degrees = ("time", np.degrees(RATES), {"units": "deg/s"})
    vector = np.ma.masked_invalid(np.c_[RATES, np.full((3, 2), np.nan)])
    for data in (
        {"time": TIMES, **plain},
        {"time": TIMES, "hub.omega": vector, "spring.displacement": [0.001, 0.002, None]},
        pd.DataFrame({"time": TIMES, **plain}).astype("Float64"),
        pd.DataFrame(plain, pd.to_timedelta(TIMES, "s")),
        {"t (ms)": pd.to_timedelta(TIMES, "s"), **plain},
        pd.DataFrame({"t (ms)": [0, 500, 2000], **plain}).set_index("t (ms)"),
        xr.Dataset(
            {"hub.omega.x": degrees, "spring.displacement": ("time", SHIFTS)}, {"time": TIMES}
        ),
    ):
        check(data, shapes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,hub.omga.x\n1,2", '"hub.omga.x" matches no output. Did you mean "hub.omega.x"'),
        ("time,hub.omega.x\n1,2\n5,1", "from 1 s to 5 s, but the run from 0 s to 4 s, so 1 of"),
        ("time,hub.omega.x\n-1,2", "outside the run.*count time from the run's start"),
        ("time,hub.omega\n1,2", 'has 1 numbers for each time.*"hub.omega.x"'),
        ("time,hub.omega.x (kg)\n1,2", "wrong kind of unit"),
        ("time,hub.omega.x,HUB.OMEGA.X\n1,2,3", "measures hub.omega.x again"),
        ("time (s),hub.omega.x\nms,rpm\n1,2", "Keep one unit"),
        ("time,hub.omega.x\n1,2,5", "Line 2 .* does not have the 2 cells"),
        ("time,hub.omega.x,hub.omega.y\n1,2", "Line 2 .* does not have the 3 cells"),
        ("time;hub.omega.x\n1;1,234", "Line 2 .* decimals or thousands"),
        ("time;hub.omega.x\n1.5;1,2", "Line 2 .* decimals or thousands"),
        ("time,hub.omega.x\n1,#DIV/0!", 'Line 2 .* under "hub.omega.x", which is no number'),
        ("time,hub.omega.x\n12:00:01,2", "the time since the start of the run"),
        ("time,hub.omega.x\n1,2\n,3", "Row 2 of the data has values but no time"),
        ("time,hub.omega.x\n1,", "has no measured value"),
        ("time,hub.omega.x\n", "no data below it"),
        ("1,2\n3,4", 'no header with a column named "time"'),
    ],
)
def test_a_file_that_cannot_be_used_is_named_with_the_cause(text, message, tmp_path):
    (tmp_path / "x.csv").write_text(text)
    with pytest.raises(vm.InputError, match=f"x.csv: .*{message}"):
        vm.fit(oscillator(), tmp_path / "x.csv", "spring.mass")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.ones((3, 2)), "has no names"),
        ({"hub.omega.x": [1]}, 'one column named "time"'),
        ({"time": [1, 2], "hub.omega.x": [1]}, "Give a row per time"),
        ({"time": [1], "hub.omega.x": ["high"]}, "not all numbers"),
        ({"time": [1], "hub.omega.x": [np.inf]}, "infinite"),
        ({"time": np.array(["2020"], "M8[s]"), "hub.omega.x": [1]}, "holds dates"),
    ],
)
def test_arrays_that_cannot_be_used_are_named_with_the_cause(data, message):
    with pytest.raises(vm.InputError, match=message):
        vm.fit(oscillator(), data, "spring.mass")
