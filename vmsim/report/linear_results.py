"""The result folder of the command `linearize`, and its summary for a terminal."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from vmsim.files.atomic import staged
from vmsim.report.tables import table
from vmsim.report.writing import FORMAT, Folder, write_csv, write_json, write_scenario
from vmsim.simulation.scenario import Scenario
from vmsim.studies.linear.model import LinearModel
from vmsim.studies.linear.response import Margins


def closed_loops(model: LinearModel) -> list[Margins]:
    """The margins at each command that has an effect on itself."""
    probe = [0.0123, 1.234]
    return [model.margins(n) for n in model.loops if abs(model.loop_gain(n, probe)).max() > 1e-12]


def save_linear(
    scenario: Scenario, model: LinearModel, loops: Sequence[Margins], folder: Folder, plots: bool
) -> None:
    names: dict[str, Any] = {
        "states": model.states,
        "inputs": model.inputs,
        "outputs": model.outputs,
    }
    margins = [
        {k: None if isinstance(v, float) and not np.isfinite(v) else v for k, v in row.items()}
        for row in map(dataclasses.asdict, loops)
    ]
    modes = ((m.frequency, m.damping, m.pole.real, m.pole.imag, m.moves) for m in model.modes())
    with staged(folder) as scratch:
        write_scenario(scratch, scenario)
        np.savez(
            scratch / "linear.npz",
            format=FORMAT,
            A=model.A,
            B=model.B,
            C=model.C,
            D=model.D,
            **names,
        )
        summary = {"time": model.time, **names, "units": model.units, "margins": margins}
        write_json(scratch / "linear.json", summary)
        write_csv(scratch / "modes.csv", ("frequency", "damping", "real", "imag", "moves"), modes)
        if plots:
            from vmsim.report.linear_plots import plot_bode, plot_nichols, plot_poles

            plot_poles(model).savefig(scratch / "poles.png", dpi=150)
            for number, loop in enumerate(loops, 1):  # A user's name never becomes a file's.
                plot_bode(model, loop.input).savefig(scratch / f"bode_{number}.png", dpi=150)
                plot_nichols(model, loop.input).savefig(scratch / f"nichols_{number}.png", dpi=150)


def describe_linear(model: LinearModel, loops: Sequence[Margins]) -> Iterator[RenderableType]:
    for index, view in enumerate(item._view() for item in (model, model.modes(), *loops)):
        yield Text("\n" * bool(index) + view.title)
        yield table(view.rows, *view.header)
        yield from map(Text, view.notes)
