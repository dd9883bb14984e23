"""Short summaries of sweeps and sensitivities for a terminal."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from rich.console import RenderableType
from rich.text import Text

from vmsim.report.study_results import can_rank, final_columns
from vmsim.report.tables import table
from vmsim.studies.datasets import at_time, pick
from vmsim.studies.derivatives.sensitivity import Sensitivity
from vmsim.studies.results import finished_runs, output_names

_DRIVERS = 3


def describe_sweep(runs: xr.Dataset) -> Iterator[RenderableType]:
    finished, rows = finished_runs(runs), []
    if runs.attrs.get("backend") == "xla":
        yield Text(f"The sweep ran under XLA. {runs.attrs['backend_reason']}")
    yield Text(f"{finished.sizes['run']:,} of {runs.sizes['run']:,} runs finished.\n")
    for name in output_names(runs):
        for label, values in final_columns(finished, [name], "run").items():
            figures = [""] * 4
            if never := np.isinf(values).sum():
                label += f" (never in {never:,} runs)"
            if len(values := values[np.isfinite(values)]):
                spread = values.std(ddof=min(1, len(values) - 1))
                figures = [
                    f"{values.mean():.7g}",
                    f"{spread:.3g}",
                    f"{values.min():.7g}",
                    f"{values.max():.7g}",
                ]
            rows.append([label, runs[name].units, *figures])
    yield table(rows, "At the end", "Unit", "Mean", "Sigma", "Least", "Most")


def describe_sensitivity(result: Sensitivity) -> Iterator[RenderableType]:
    dispersed, rows = result.parameter_covariance is not None, []
    for label in final_columns(result.jacobian, [str(name) for name in result.values], "parameter"):
        value = at_time(pick(result.values, label), None)
        spread = [f"{float(at_time(result.sigma(label), None)):.3g}"] if dispersed else []
        ranking = result.ranking(label)[:_DRIVERS] if can_rank(result, label) else []
        drivers = "\n".join(f"{e['parameter'].item()} {float(e):+.3g}" for e in ranking if e != 0)
        rows.append([label, f"{float(value):.7g} {value.units}", *spread, drivers])
    last = ("Sigma", "Change for one sigma") if dispersed else ("Largest elasticities",)
    yield table(rows, "At the end", "Value", *last)
