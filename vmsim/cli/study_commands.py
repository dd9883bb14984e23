"""The commands `sweep` and `sensitivity`."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import vmsim
from vmsim.cli.arguments import Changes, Names, read_scenario
from vmsim.cli.console import naming, report, working_on
from vmsim.errors import SimulationError, VmsimError
from vmsim.files.atomic import check_writable


def sweep(
    file: Path,
    study: Path,
    /,
    *,
    changes: Changes = None,
    out: Path = Path("results"),
    output: Names = None,
    runs: int | None = None,
    seed: int | None = None,
    store: Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    backend: Literal["auto", "native", "xla"] = "auto",
    plots: bool = True,
) -> None:
    """Run a scenario for many values of its parameters, and write sweep.nc and sweep.csv.

    Parameters
    ----------
    file
        The scenario, in TOML.
    study
        What to vary and to keep, in TOML.
    out
        The folder for the results.
    output
        An output to keep, in place of the study's. Repeat it for more.
    runs
        How many to draw, in place of the study's.
    seed
        In place of the study's.
    store
        A folder that gets each finished chunk. The same command resumes from it.
    workers
        Threads on this machine; one per core if left out.
    scheduler
        The address of a dask scheduler to run on.
    backend
        Whether to run on machine code of its own, or under XLA.
    plots
        Whether to draw the plots.
    """
    from vmsim.report.study_results import save_sweep
    from vmsim.report.study_tables import describe_sweep
    from vmsim.studies.study_file import load_study

    scenario, plan = read_scenario(file, changes), load_study(study)
    check_writable(out)
    with _client(scheduler) as client, naming(study):
        result = vmsim.sweep(
            scenario,
            plan.vary,
            output or plan.outputs,
            runs=plan.runs if runs is None else runs,
            seed=plan.seed if seed is None else seed,
            method=plan.method,
            correlations=plan.correlations,
            store=store,
            client=client,
            workers=workers,
            backend=backend,
        )
    if (result["status"] != 0).all():
        raise SimulationError(f"{file}: No run finished, so nothing was written.")
    save_sweep(result, out, plots)
    report(describe_sweep(result), out)


def sensitivity(
    file: Path,
    study: Path | None = None,
    /,
    *,
    changes: Changes = None,
    out: Path = Path("results"),
    parameter: Names = None,
    output: Names = None,
    plots: bool = True,
) -> None:
    """Differentiate a run by its parameters, and write sensitivity.nc and sensitivity.csv.

    Parameters
    ----------
    file
        The scenario, in TOML.
    study
        A sweep's study. Its dispersions choose the parameters, and give the linear covariance.
    out
        The folder for the results.
    parameter
        A path to differentiate by, if there is no study. Repeat it for more; all if left out.
    output
        An output to differentiate, in place of the study's. Repeat it for more.
    plots
        Whether to draw the plots.
    """
    from vmsim.report.study_results import save_sensitivity
    from vmsim.report.study_tables import describe_sensitivity
    from vmsim.studies.study_file import load_study

    if study is not None and parameter:
        raise VmsimError(f"--parameter and {study} both choose the parameters. Give one of them.")
    scenario, plan = read_scenario(file, changes), study and load_study(study)
    check_writable(out)
    with working_on(study or file):
        result = vmsim.sensitivity(
            scenario,
            plan.vary if plan else parameter,
            output or (plan.outputs if plan else None),
            correlations=plan.correlations if plan else None,
        )
    save_sensitivity(scenario, result, out, plots)
    report(describe_sensitivity(result), out)


@contextlib.contextmanager
def _client(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    from vmsim.studies.workers import connect

    with connect(address) as client:
        yield client
