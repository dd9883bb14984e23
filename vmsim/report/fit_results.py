"""The result folder of the command `fit`, and its summary for a terminal."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from vmsim.files.atomic import staged
from vmsim.files.scenario_file import to_toml
from vmsim.report.tables import table
from vmsim.report.writing import Folder, finite_rows, write_csv, write_json
from vmsim.studies.fitting.result import Fit


def save_fit(fit: Fit, folder: Folder, plots: bool) -> None:
    about = fit.covariance
    estimates = {
        "parameter": about["parameter"].values,
        "estimate": about["estimate"].values,
        "sigma": np.sqrt(np.diag(about)),
        "guess": about["guess"].values,
        "unit": about["parameter_unit"].values,
    }
    history = {"time": fit.measured["time"].values}
    for name, measured in fit.measured.items():
        history[f"measured.{name}"] = measured.values
        history[f"residual.{name}"] = fit.residuals[name].values
    summary = {
        "converged": fit.converged,
        "notes": fit.notes,
        "runs": fit.runs,
        **{key: _with_nulls(column) for key, column in estimates.items()},
        "covariance": _with_nulls(about.values),
        "correlation": _with_nulls(fit.correlation.values),
        "undetermined": fit.undetermined,
        "noise": fit.noise,
        "output_units": {name: measured.units for name, measured in fit.measured.items()},
    }
    with staged(folder) as scratch:
        write_json(scratch / "fit.json", summary)
        write_csv(scratch / "estimates.csv", estimates, finite_rows(estimates))
        write_csv(scratch / "residuals.csv", history, finite_rows(history))
        (scratch / "fitted.toml").write_text(to_toml(fit.scenario), encoding="utf-8")
        if plots:
            from vmsim.report.fit_plots import plot_correlations, plot_fit

            plot_fit(fit).savefig(scratch / "residuals.png", dpi=150)
            plot_correlations(fit).savefig(scratch / "correlations.png", dpi=150)


def describe_fit(fit: Fit) -> Iterator[RenderableType]:
    view = fit._view()
    yield Text(f"{view.title}.\n")
    yield table(view.rows, *view.header)
    yield ""
    noise = ([name, f"{sigma:.3g}", fit.measured[name].units] for name, sigma in fit.noise.items())
    yield table(noise, "Measured", "Noise", "Unit")
    yield from (Text(f"\n{note}") for note in fit.notes)


def _with_nulls(array: np.ndarray) -> Any:
    """JSON has no infinity and no NaN."""
    if array.dtype.kind != "f":
        return array.tolist()
    return np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()
