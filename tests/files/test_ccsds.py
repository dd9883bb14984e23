"""CCSDS messages, read by ccsds-ndm-py and held to a closed form."""

from datetime import datetime, timedelta

import ccsds_ndm
import numpy as np
import pytest

import vmsim as vm

MU, RADIUS, SPIN = 3.986004418e14, 7e6, 0.02
RATE = np.sqrt(MU / RADIUS**3)
COM, EPOCH = np.array([3.0, 0, 0]), "2030-12-31T23:58:00.25"


def body_from_inertial(time):
    """The axes turn by 90 degrees about x, and then spin about their new z."""
    c, s = np.cos(SPIN * time), np.sin(SPIN * time)
    return np.array([[c, s, 0], [-s, c, 0], [0, 0, 1]]) @ [[1, 0, 0], [0, 0, 1], [0, -1, 0]]


def a_to_b(q1, q2, q3, qc):
    """The standard's matrix, which takes a vector's components in frame A to those in B."""
    return np.array(
        [
            [q1**2 - q2**2 - q3**2 + qc**2, 2 * (q1 * q2 + q3 * qc), 2 * (q1 * q3 - q2 * qc)],
            [2 * (q1 * q2 - q3 * qc), -(q1**2) + q2**2 - q3**2 + qc**2, 2 * (q2 * q3 + q1 * qc)],
            [2 * (q1 * q3 + q2 * qc), 2 * (q2 * q3 - q1 * qc), -(q1**2) - q2**2 + q3**2 + qc**2],
        ]
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A spinner on a circular orbit, whose hub's origin is off its center of mass."""
    scenario = vm.Scenario(
        run=vm.Run(duration=200, sample=200 / 7, step=0.1),
        gravity=vm.PointGravity(mu=MU),
        hub=vm.Hub(mass=100, inertia=[10, 12, 15], com=COM),
        initial=vm.Initial(
            position=[RADIUS - 3, 0, 0],
            velocity=[0, RADIUS * RATE, -3 * SPIN],
            attitude=[1, 1, 0, 0],
            omega=[0, 0, SPIN],
        ),
    )
    vm.save_results(scenario, vm.simulate(scenario), path := tmp_path_factory.mktemp("spinner"))
    return path


@pytest.fixture
def exported(folder, command, tmp_path):
    def export(name, *options):
        code, _, errors = command("export", folder, tmp_path / name, "--epoch", EPOCH, *options)
        assert (code, errors) == (0, "")
        assert max(map(len, (tmp_path / name).read_text("ascii").splitlines())) <= 254
        message = ccsds_ndm.from_file(str(tmp_path / name))
        message.validate()
        return message.segments[0]

    return export


def seconds(dates):
    return (np.array(dates, "datetime64[ns]") - np.datetime64(EPOCH)).astype(float) / 1e9


def orbit(segment):
    return seconds(segment.data.state_vector_epochs), segment.data.state_vector_numpy


def test_the_orbit_is_that_of_the_center_of_mass_in_kilometers(exported):
    segment = exported("a.oem", "--name", "Spinner 1", "--object-id", "2030-001A")
    about, (times, states) = segment.metadata, orbit(segment)
    assert (about.object_name, about.object_id) == ("Spinner 1", "2030-001A")
    assert (about.center_name, about.ref_frame, about.time_system) == ("EARTH", "EME2000", "UTC")
    np.testing.assert_allclose(times, np.arange(8) * 200 / 7, 0, 5.1e-10)
    np.testing.assert_array_equal(seconds([about.start_time, about.stop_time]), [0, 200])
    c, s = np.cos(RATE * times), np.sin(RATE * times)
    expected = 7000 * np.c_[c, s, 0 * c, -RATE * s, RATE * c, 0 * c]
    np.testing.assert_allclose(states, expected, 0, 1e-8)


def test_the_attitude_turns_inertial_components_into_the_bodys(exported):
    segment = exported("a.aem", "--frame", "icrf", "--time-system", "tai")
    about, rows = segment.metadata, segment.data.attitude_states_numpy
    assert (about.ref_frame_a, about.ref_frame_b) == ("ICRF", "SC_BODY_1")
    assert (about.attitude_type, about.angvel_frame) == ("QUATERNION/ANGVEL", "SC_BODY_1")
    assert about.time_system == "TAI"
    np.testing.assert_allclose(rows[:, 4:], [[0, 0, SPIN * 180 / np.pi]] * 8, 0, 1e-12)
    # The two orbits give the body's x axis without any quaternion.
    arms = 1e3 * (orbit(exported("c.oem"))[1] - orbit(exported("h.oem", "--point", "hub"))[1])
    for time, row, arm in zip(
        seconds(segment.data.attitude_states_epochs), rows, arms, strict=True
    ):
        np.testing.assert_allclose(a_to_b(*row[:4]), body_from_inertial(time), 0, 1e-10)
        np.testing.assert_allclose(a_to_b(*row[:4]) @ arm[:3], COM, 0, 1e-6)


def test_another_vehicle_that_stops_has_rising_dates_in_utc(tmp_path):
    time, values = np.array([0, 1, 1 + 1e-10, 1 + 1e-10]), np.arange(12.0).reshape(4, 3)
    names = ("probe.hub.omega", "probe.system.com", "probe.system.com_velocity")
    outputs = {"time": vm.Output(time), **dict.fromkeys(names, vm.Output(values))}
    run = vm.Trajectory(outputs, {}, np.float64(0), np.float64(1))
    epoch = datetime.fromisoformat(f"{EPOCH}+02:00") + timedelta(hours=2)
    vm.save_oem(run, tmp_path / "a.oem", epoch=epoch, center="moon", vehicle="probe")
    times, states = orbit(ccsds_ndm.from_file(str(tmp_path / "a.oem")).segments[0])
    np.testing.assert_array_equal(times, [0, 1])
    np.testing.assert_allclose(states[:, :3], values[[0, 2]] / 1e3)
    with pytest.raises(vm.InputError, match='Vehicles here: "probe"'):
        vm.save_aem(run, tmp_path / "a.aem", epoch=EPOCH)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.txt", [], "names no format. End it in .oem, .aem or .nc"),
        ("a.oem", [], "--epoch is missing"),
        ("a.nc", ["--epoch", EPOCH], "--epoch does not apply to a .nc file"),
        ("a.aem", ["--epoch", EPOCH, "--point", "hub"], "--point does not apply"),
        ("a.oem", ["--epoch", "1/2/2030"], 'epoch = "1/2/2030" is not a date'),
        ("a.oem", ["--epoch", "9999-12-31T23:59"], "is not a date for this run"),
        ("a.aem", ["--epoch", "2016-12-31T23:59"], "puts a leap second inside the run"),
        ("a.aem", ["--epoch", f"{EPOCH}Z", "--time-system", "TT"], "a time zone, which TT lacks"),
        ("a.oem", ["--epoch", EPOCH, "--time-system", "CET"], 'time_system = "CET" is not an'),
        (
            "a.oem",
            ["--epoch", EPOCH, "--frame", "ITRF2014"],
            "turns, but a run's axes are inertial",
        ),
        ("a.oem", ["--epoch", EPOCH, "--name", "A\nREF_FRAME = X"], "cannot stand in a CCSDS"),
        ("a.aem", ["--epoch", EPOCH, "--vehicle", "probe"], 'Vehicles here: "hub"'),
    ],
)
def test_a_fault_is_named_and_writes_nothing(name, options, message, folder, command, tmp_path):
    code, _, errors = command("export", folder, tmp_path / name, *options)
    assert code == 1
    assert message in errors
    assert not list(tmp_path.iterdir())


def test_a_center_that_the_gravity_does_not_tell_is_asked_for(folder, command, tmp_path):
    saved = vm.load_results(folder)
    vm.save_results(saved.scenario.set({"gravity.mu": 0.9 * MU}), saved.trajectory, tmp_path)
    arguments = "export", tmp_path, tmp_path / "a.oem", "--epoch", EPOCH
    assert "--center is missing" in command(*arguments)[2]
    assert command(*arguments, "--center", "Kerbin")[0] == 0
    assert "CENTER_NAME = KERBIN\n" in (tmp_path / "a.oem").read_text()
