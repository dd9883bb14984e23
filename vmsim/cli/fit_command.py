"""The command `fit`."""

import warnings
from pathlib import Path
from typing import Literal

import vmsim
from vmsim.cli.arguments import Changes, Names, read_scenario
from vmsim.cli.console import report
from vmsim.errors import VmsimError
from vmsim.files.atomic import check_writable


def fit(
    file: Path,
    data: Path,
    study: Path | None = None,
    /,
    *,
    changes: Changes = None,
    out: Path = Path("results"),
    parameter: Names = None,
    column: Names = None,
    noise: str | None = None,
    loss: Literal["squares", "huber", "cauchy"] | None = None,
    starts: int | None = None,
    plots: bool = True,
) -> int:
    """Estimate parameters from measurements, and write fit.json and fitted.toml.

    Parameters
    ----------
    file
        The scenario, in TOML. Its values are the first guesses.
    data
        The measurements, in a CSV file with a column of time.
    study
        What to estimate, with bounds and priors, in TOML.
    out
        The folder for the results.
    parameter
        A path to estimate, besides the study's. Repeat it for more.
    column
        A column to use, as NAME or as NAME=OUTPUT. Repeat it for more; all if left out.
    noise
        The measurements' standard deviation, as in "0.01 deg/s"; estimated if left out.
    loss
        In place of the study's; huber and cauchy resist outliers.
    starts
        How many guesses to try, in place of the study's.
    plots
        Whether to draw the plots.
    """
    from vmsim.report.fit_results import describe_fit, save_fit
    from vmsim.studies.study_file import FitStudy, load_fit_study

    if study is None and not parameter:
        raise VmsimError("Nothing to estimate. Add --parameter PATH, or name a study file.")
    scenario, plan = read_scenario(file, changes), load_fit_study(study) if study else FitStudy({})
    pairs = (text.partition("=") for text in column or ())
    columns = {name.strip(): (output or name).strip() for name, _, output in pairs}
    check_writable(out)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # The report has them as notes.
        result = vmsim.fit(
            scenario,
            data,
            dict.fromkeys(parameter or ()) | plan.vary,
            columns=columns or plan.columns,
            noise=plan.noise if noise is None else noise,
            loss=loss or plan.loss,
            starts=plan.starts if starts is None else starts,
            seed=plan.seed,
        )
    save_fit(result, out, plots)
    report(describe_fit(result), out)
    return 0 if result.converged else 3
