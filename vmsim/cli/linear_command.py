"""The command `linearize`."""

from pathlib import Path
from typing import Literal

import vmsim
from vmsim.cli.arguments import Changes, Names, read_scenario
from vmsim.cli.console import report, working_on
from vmsim.files.atomic import check_writable


def linearize(
    file: Path,
    /,
    *,
    changes: Changes = None,
    time: str = "0",
    input: Names = None,
    output: Names = None,
    loop: Literal["closed", "open"] = "closed",
    out: Path = Path("results"),
    plots: bool = True,
) -> None:
    """Linearize a scenario, print its modes and margins, and write linear.npz.

    Parameters
    ----------
    file
        The scenario, in TOML.
    time
        Within the run: in seconds, or with a unit, as in "5 min".
    input
        A parameter's path. Repeat it for more; every input if left out.
    output
        An output's name. Repeat it for more; all if left out.
    loop
        Whether the sampled controllers act, or their commands are frozen.
    out
        The folder for the results.
    plots
        Whether to draw the plots.
    """
    from vmsim.report.linear_results import closed_loops, describe_linear, save_linear

    scenario = read_scenario(file, changes)
    check_writable(out)
    with working_on(file):
        model = vmsim.linearize(scenario, time, inputs=input, outputs=output, loop=loop)
        loops = closed_loops(model)
        save_linear(scenario, model, loops, out, plots)
    report(describe_linear(model, loops), out)
