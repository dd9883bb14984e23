"""What can be made of saved results without simulating: their plots, and files for other tools."""

import os
from pathlib import Path
from typing import Any

from vmsim.environment.gravity import BODIES, PointGravity, constant
from vmsim.errors import InputError, Problem
from vmsim.files.atomic import staged
from vmsim.files.ccsds import save_aem, save_oem
from vmsim.report.results import HISTORIES, Results, load_results, write_plots
from vmsim.report.study_results import load_sweep, write_sweep_plots
from vmsim.report.writing import write_netcdf
from vmsim.studies.store import open_sweep


def redraw(folder: Path, out: Path) -> int:
    """Plot the run, the comparison or the sweep in a folder. It returns the number of plots."""
    found = [n for n in (HISTORIES, "sweep.nc", "sweep.json") if os.path.lexists(folder / n)]
    if not found:
        reason = (
            f"is not a folder with a {HISTORIES} or a sweep.nc. Give one that vmsim run, compare "
            "or sweep wrote."
        )
        raise InputError(Problem(str(folder), reason))
    with staged(out) as scratch:
        if HISTORIES in found:
            results = load_results(folder)
            write_plots(scratch, results.comparison or results.trajectory)
        if "sweep.nc" in found:
            write_sweep_plots(scratch, load_sweep(folder / "sweep.nc"))
        elif "sweep.json" in found:
            write_sweep_plots(scratch, open_sweep(folder))
        return len(list(scratch.iterdir()))


def export(results: Results, file: Path, **options: Any) -> None:
    """Write the format that the file's suffix names. `options` are those of `save_oem`."""
    kind, given = file.suffix.lower(), {k: v for k, v in options.items() if v is not None}
    if kind not in (".oem", ".aem", ".nc"):
        reason = (
            "names no format. End it in .oem, .aem or .nc; a run's trajectory.csv is its table."
        )
        raise InputError(Problem(str(file), reason))
    if unused := given.keys() & {".nc": options, ".aem": ["point"]}.get(kind, ()):
        reason = f"does not apply to a {kind} file. Leave it out."
        raise InputError(*(Problem(f"--{k.replace('_', '-')}", reason) for k in sorted(unused)))
    if kind == ".nc":
        dataset, text = results.trajectory.to_xarray(), results._histories.scenario
        # HDF5 would read a slash as a group.
        dataset = dataset.rename({n: str(n).replace("/", "_") for n in (*dataset, *dataset.dims)})
        with staged(file.parent) as scratch:
            write_netcdf(scratch / file.name, dataset.assign_attrs(scenario=text or ""))
    elif "epoch" not in given:
        reason = "is missing. Give the date of time zero, as in --epoch 2030-01-01T12:00:00."
        raise InputError(Problem("--epoch", reason))
    elif kind == ".aem":
        save_aem(results.trajectory, file, **given)
    else:
        given["center"] = given["center"] if "center" in given else _central_body(results)
        save_oem(results.trajectory, file, **given)


def _central_body(results: Results) -> str:
    try:
        gravity = results.scenario.gravity
    except InputError:  # It has the user's own types.
        gravity = None
    for name, body in BODIES.items() if isinstance(gravity, PointGravity) else ():
        if abs(constant(gravity, "mu") / body.mu - 1) < 1e-4:
            return name
    reason = "is missing, and the scenario's gravity does not tell it. Give it: --center EARTH."
    raise InputError(Problem("--center", reason))
