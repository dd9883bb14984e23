"""Poles along a run, or along values of parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from scipy.optimize import linear_sum_assignment

from vmsim.errors import InputError, Problem
from vmsim.parameters.specs import Number, read_argument
from vmsim.scenario.scenario import Scenario
from vmsim.simulation.labels import dimensions, stamp, variable
from vmsim.studies.linear.linearize import linearize
from vmsim.studies.linear.modes import Mode, Modes
from vmsim.studies.varying.sampling import Draws, make_inputs
from vmsim.studies.varying.targets import check_plain

_ABSENT = Mode(complex(np.nan, np.nan), np.nan, np.nan, {"": 1.0}, {})


def poles(
    scenario: Scenario,
    values: Mapping[str, Any] | None = None,
    *,
    time: Any = 0.0,
    loop: str = "closed",
) -> xr.Dataset:
    """The modes at several times, or for several values of parameters.

    Args:
        scenario: It gives every value that is not varied.
        values: Arrays, which pair up, or `Grid`s, as for `sweep`.
        time: One time, or one for each point.
        loop: "closed" or "open", as for `linearize`.

    Returns:
        `pole`, `frequency`, `damping` and `moves`, along `point` and `mode`. A mode keeps its place
        from point to point, and is NaN where it has merged with another into a pair.
    """
    check_plain(scenario)
    inputs = make_inputs(scenario, values, Draws()) if values else {}
    times = np.ravel(read_argument("time", time, Number(unit="s", shape=None)))
    count = len(next(iter(inputs.values()), times))
    if len(times) not in (1, count) or not count:
        reason = f"has {len(times)} values. Give one, or one for each of the {count} points."
        raise InputError(Problem("time", reason))
    times, table = np.broadcast_to(times, count), []
    for index, moment in enumerate(times):
        changed = scenario.set({path: rows[index] for path, rows in inputs.items()})
        modes = linearize(changed, moment, loop=loop).modes()
        table.append(_in_order(modes, table[-1] if table else []))
    table = [row + [_ABSENT] * (len(table[-1]) - len(row)) for row in table]
    units = {"pole": "rad/s", "frequency": "rad/s", "damping": "", "moves": ""}
    columns = {
        key: variable(["point", "mode"], [[getattr(m, key) for m in row] for row in table], unit)
        for key, unit in units.items()
    }
    coordinates = {
        path: variable(["point", *dimensions(path, rows.shape[1:])], rows, scenario.unit(path))
        for path, rows in inputs.items()
    }
    return xr.Dataset(columns, coordinates | {"time": variable(["point"], times, "s")}, stamp())


def _in_order(modes: Modes, before: list[Mode]) -> list[Mode]:
    """Each mode in the place of the nearest one before."""
    gaps = np.abs(np.subtract.outer([m.pole for m in before], [m.pole for m in modes]))
    gaps = np.nan_to_num(gaps**2, nan=1e3 * np.nanmax(gaps**2, initial=1.0))
    places, picks = linear_sum_assignment(gaps)
    row = [_ABSENT] * len(before)
    for place, pick in zip(places, picks, strict=True):
        row[place] = modes[pick]
    return row + [mode for index, mode in enumerate(modes) if index not in picks]
