"""One run of a sweep, alone."""

from typing import Any

import numpy as np
import xarray as xr

from vmsim.errors import InputError, Problem
from vmsim.files.scenario_file import from_toml
from vmsim.simulation.scenario import Scenario
from vmsim.simulation.simulate import simulate
from vmsim.simulation.trajectory import Trajectory
from vmsim.studies.results import input_names, require_sweep


def inputs_of(runs: xr.Dataset, run: Any) -> dict[str, Any]:
    """The values that the run with this number had, ready for `Scenario.set`."""
    require_sweep(runs)
    labels, number = runs["run"].values, np.asarray(run)
    if number.ndim or number.dtype.kind not in "iuf" or number not in labels:
        reason = f"is not one of these runs. Give a number from {labels.min()} to {labels.max()}."
        raise InputError(Problem("run", reason, number))
    one = runs.sel(run=int(number))
    return {path: one[name].values[()] for path, name in input_names(runs).items()}


def replay(runs: xr.Dataset, run: Any, scenario: Scenario | None = None) -> Trajectory:
    """The whole trajectory of one run. A failed run raises its error.

    The result of a sweep carries its scenario, unless that had effectors or a solver of your own.
    """
    values = inputs_of(runs, run)
    if scenario is None:
        if "scenario" not in runs.attrs:
            reason = "is not recorded in these runs. Pass the one that was swept."
            raise InputError(Problem("scenario", reason))
        scenario = from_toml(runs.attrs["scenario"])
    return simulate(scenario.set(values))
