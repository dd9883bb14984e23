"""A run as CCSDS messages in keyword form: an orbit (OEM 2.0) and an attitude (AEM 2.0)."""

import os
import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

import vmsim
from vmsim.errors import InputError, Problem, suggest
from vmsim.files.atomic import write_text
from vmsim.multibody.vehicle import MAIN, qualified
from vmsim.parameters.specs import read_argument
from vmsim.parameters.words import Choice
from vmsim.simulation.trajectory import Trajectory, require_finished, until_the_end

_POINTS = {
    "com": ("system.com", "system.com_velocity", "the center of mass"),
    "hub": ("hub.position", "hub.velocity", "the origin of the hub"),
}
_TIME_SYSTEMS = Choice(options=("utc", "tai", "tt", "gps", "tdb"))
_TURNING = re.compile(r"ITRF|GRC|TDR|EFG|GTOD|ECEF|WGS|FIXED|MOON_|IAU_|LVLH|RTN|RSW|TNW")
# The years whose July or January began after a leap second.
_JULYS = (1972, 1981, 1982, 1983, 1985, 1992, 1993, 1994, 1997, 2012, 2015)
_JANUARIES = (*range(1973, 1981), 1988, 1990, 1991, 1996, 1999, 2006, 2009, 2017)
_LEAPS = [datetime(y, 7, 1) for y in _JULYS] + [datetime(y, 1, 1) for y in _JANUARIES]
_LONGEST_VALUE = 200  # A line may have 254 characters.


def save_oem(
    trajectory: Trajectory,
    path: str | os.PathLike[str],
    *,
    epoch: str | datetime,
    center: str,
    frame: str = "EME2000",
    name: str = "UNKNOWN",
    object_id: str = "UNKNOWN",
    time_system: str = "UTC",
    point: str = "com",
    vehicle: str | None = None,
) -> None:
    """Write positions and velocities, in km and km/s, as an Orbit Ephemeris Message.

    Args:
        epoch: The date of time zero in the time system, such as "2030-01-01T12:00:00".
        center: The body at the inertial origin, such as "EARTH".
        frame: What the scenario's inertial axes stand for. Nothing is rotated.
        point: "com" for the vehicle's center of mass, or "hub" for the hub's origin.
        vehicle: The name of one of the scenario's objects, in place of its own vehicle.
    """
    position, velocity, meaning = _POINTS[
        read_argument("point", point, Choice(options=(*_POINTS,)))
    ]
    times, *state = _outputs(trajectory, vehicle, position, velocity)
    system, dates = _dates(epoch, time_system, times)
    metadata = {
        "COMMENT": f"Position and velocity of {meaning}",
        **_names(name, object_id),
        "CENTER_NAME": _text("center", center).upper(),
        "REF_FRAME": _frame(frame),
        "TIME_SYSTEM": system,
        "START_TIME": dates[0],
        "STOP_TIME": dates[-1],
    }
    write_text(path, _message("OEM", metadata, _rows(dates, np.hstack(state) / 1e3)))


def save_aem(
    trajectory: Trajectory,
    path: str | os.PathLike[str],
    *,
    epoch: str | datetime,
    center: str | None = None,
    frame: str = "EME2000",
    name: str = "UNKNOWN",
    object_id: str = "UNKNOWN",
    time_system: str = "UTC",
    vehicle: str | None = None,
) -> None:
    """Write the hub's attitude and its rates, in deg/s, as an Attitude Ephemeris Message.

    The arguments are those of `save_oem`.
    """
    times, attitude, omega = _outputs(trajectory, vehicle, "hub.attitude", "hub.omega")
    system, dates = _dates(epoch, time_system, times)
    metadata = {
        **_names(name, object_id),
        **({} if center is None else {"CENTER_NAME": _text("center", center).upper()}),
        "REF_FRAME_A": _frame(frame),
        "REF_FRAME_B": "SC_BODY_1",
        "TIME_SYSTEM": system,
        "START_TIME": dates[0],
        "STOP_TIME": dates[-1],
        "ATTITUDE_TYPE": "QUATERNION/ANGVEL",
        "ANGVEL_FRAME": "SC_BODY_1",
    }
    # The message's quaternion is the turn that takes frame A's axes onto B's. So is the one that
    # turns body vectors into inertial ones: only the scalar moves, to the end.
    rows = _rows(dates, np.hstack([np.roll(attitude, -1, 1), np.degrees(omega)]))
    write_text(path, _message("AEM", metadata, ["DATA_START", *rows, "DATA_STOP"]))


def _outputs(trajectory: Trajectory, vehicle: str | None, *names: str) -> list[np.ndarray]:
    require_finished(trajectory)
    run, prefix = until_the_end(trajectory), qualified(MAIN if vehicle is None else vehicle, "")
    if f"{prefix}hub.omega" not in run:
        known = [n.partition(".")[0] for n in run if f".{n}".endswith(".hub.omega")]
        reason = f"names no vehicle of this run. {suggest(str(vehicle), known, 'Vehicles here')}"
        raise InputError(Problem("vehicle", reason, vehicle or "hub"))
    # Dates must rise, and a stop can fall within a nanosecond of the sample before it.
    kept = np.append(np.diff(run.time) > 2e-9, True)
    return [np.asarray(run[n])[kept] for n in ("time", *(prefix + name for name in names))]


def _dates(epoch: Any, time_system: str, times: np.ndarray) -> tuple[str, list[str]]:
    """To the nanosecond, since an orbit covers millimeters in the microsecond of a `datetime`."""
    system = read_argument("time_system", time_system, _TIME_SYSTEMS).upper()
    try:
        start = epoch if isinstance(epoch, datetime) else datetime.fromisoformat(epoch.strip())
        zoned = start.tzinfo is not None
        start = start.astimezone(UTC).replace(tzinfo=None) if zoned else start
        ticks = (divmod(round(t * 1e9) + 1000 * start.microsecond, 10**9) for t in times.tolist())
        whole = start.replace(microsecond=0)
        dates = [(whole + timedelta(seconds=seconds), rest) for seconds, rest in ticks]
    except (AttributeError, TypeError, ValueError, OverflowError):
        reason = 'is not a date for this run. Give one such as "2030-01-01T12:00:00".'
        raise InputError(Problem("epoch", reason, epoch)) from None
    if zoned and system != "UTC":
        raise InputError(
            Problem("epoch", f"has a time zone, which {system} lacks. Drop it.", epoch)
        )
    if system == "UTC" and any(start < leap <= dates[-1][0] for leap in _LEAPS):
        reason = 'puts a leap second inside the run. Give it in the time system "TAI".'
        raise InputError(Problem("epoch", reason, epoch))
    return system, [f"{date.isoformat()}.{rest:09d}" for date, rest in dates]


def _frame(frame: str) -> str:
    if _TURNING.match(word := _text("frame", frame).upper()):
        reason = 'turns, but a run\'s axes are inertial. Name a frame such as "EME2000" or "ICRF".'
        raise InputError(Problem("frame", reason, frame))
    return word


def _names(name: str, object_id: str) -> dict[str, str]:
    return {"OBJECT_NAME": _text("name", name), "OBJECT_ID": _text("object_id", object_id)}


def _text(place: str, value: Any) -> str:
    """A line end would start a new keyword, and square brackets stand for a unit."""
    text = value.strip() if isinstance(value, str) else ""
    if not re.fullmatch(rf"[ -Z\\^-~]{{1,{_LONGEST_VALUE}}}", text):
        reason = (
            f"cannot stand in a CCSDS message. Give one line of up to {_LONGEST_VALUE} ASCII "
            "characters, without square brackets."
        )
        raise InputError(Problem(place, reason, value))
    return text


def _rows(dates: list[str], table: np.ndarray) -> list[str]:
    """The standards allow 16 digits."""
    pairs = zip(dates, table.tolist(), strict=True)
    return [" ".join([date, *(f"{number: .15e}" for number in row)]) for date, row in pairs]


def _message(kind: str, metadata: Mapping[str, str], data: list[str]) -> str:
    header = {
        f"CCSDS_{kind}_VERS": "2.0",
        "COMMENT": f"Simulated by vmsim {vmsim.__version__}",
        "CREATION_DATE": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S}",
        "ORIGINATOR": "VMSIM",
    }
    above, about = (
        [f"{key}{' ' if key == 'COMMENT' else ' = '}{value}" for key, value in table.items()]
        for table in (header, metadata)
    )
    return "\n".join([*above, "", "META_START", *about, "META_STOP", "", *data, ""])
