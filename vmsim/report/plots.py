"""Figures of a run or a comparison: one for each panel, and overviews."""

import math
from collections.abc import Callable
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from vmsim.errors import InputError, Problem
from vmsim.report.panels import Panel, difference_panels, history_panels
from vmsim.simulation.trajectory import Trajectory
from vmsim.twin.comparison import Comparison

# Okabe and Ito's colors, which stay distinct with every common kind of color blindness.
_COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", ":", "-.")
_THIN, _THICK = {"linewidth": 1.1}, {"linewidth": 4.0, "alpha": 0.3, "linestyle": "-"}
_STYLE: Any = {
    "axes.grid": True,
    "grid.alpha": 0.3,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.titlelocation": "left",
    "legend.frameon": False,
    "legend.fontsize": "small",
    "text.usetex": False,
}
_LONGEST_LEGEND, _LONGEST_LABEL = 12, 40

NewFigure = Callable[..., Figure]
Draw = Callable[[Axes, str], None]


def plot(result: Trajectory | Comparison, *, show: bool = False) -> dict[str, Figure]:
    """Matplotlib figures by name. With `show`, the overviews also open in windows."""
    if not isinstance(result, Trajectory | Comparison):
        reason = f"is a {type(result).__name__}. Give what vmsim.simulate or vmsim.compare returns."
        raise InputError(Problem("result", reason))
    if isinstance(result, Trajectory) and result.time.ndim != 1:
        reason = "is a batch of runs. Pick one: jax.tree.map(lambda a: a[0], trajectory)."
        raise InputError(Problem("result", reason))
    if not show:
        return _figures(result, Figure)
    import matplotlib.pyplot as plt  # It picks a window system, which files do not need.

    figures = _figures(result, plt.figure)
    plt.show()
    return figures


def _figures(result: Trajectory | Comparison, new_overview: NewFigure) -> dict[str, Figure]:
    ours = result if isinstance(result, Trajectory) else result.vmsim
    time, panels = np.asarray(ours.time), history_panels(ours)
    under = history_panels(result.mjx) if isinstance(result, Comparison) else {}
    with mpl.rc_context(_STYLE):
        figures = _set_of_figures(
            list(panels), lambda axes, n: _draw(axes, time, panels[n], under.get(n)), new_overview
        )
        if isinstance(result, Comparison):
            gaps = difference_panels(result)
            apart = _set_of_figures(
                list(gaps), lambda axes, n: _draw_difference(axes, time, gaps[n]), new_overview
            )
            figures |= {f"difference_{name}": figure for name, figure in apart.items()}
    return figures


def _set_of_figures(names: list[str], draw: Draw, new_overview: NewFigure) -> dict[str, Figure]:
    rows = math.ceil(len(names) / 2)
    overview = new_overview(figsize=(13, 3.3 * rows), layout="constrained")
    figures = {"overview": overview}
    for index, name in enumerate(names):
        figures[name] = Figure(figsize=(7, 4), layout="constrained")
        draw(figures[name].add_subplot(), name)
        draw(overview.add_subplot(rows, 2, index + 1), name)
    return figures


def _draw(axes: Axes, time: np.ndarray, panel: Panel, under: Panel | None = None) -> None:
    lines = {}
    for index, (name, values) in enumerate(panel.curves.items()):
        # Equal curves, such as those of three equal masses, stay visible by their dashes.
        repeats = sum(np.array_equal(values, v) for v in list(panel.curves.values())[:index])
        dashes = _DASHES[(repeats + index // len(_COLORS)) % len(_DASHES)]
        style: Any = {"color": _COLORS[index % len(_COLORS)], "linestyle": dashes}
        if under is not None:
            axes.plot(time, under.curves[name], zorder=1, **style | _THICK)
        (lines[name],) = axes.plot(time, values, zorder=2, **style | _THIN)
    axes.set(title=panel.title, xlabel="Time (s)", ylabel=panel.label, xlim=(time[0], time[-1]))
    entries = [(line, name[:_LONGEST_LABEL]) for name, line in lines.items() if name != "orbit"]
    if len(entries) > _LONGEST_LEGEND:
        rest = len(entries) - _LONGEST_LEGEND
        entries[_LONGEST_LEGEND:] = [(Line2D([], [], alpha=0), f"and {rest} more")]
    if under is not None:
        sides: Any = {"vmsim": _THIN, "MJX": _THICK}
        entries += [(Line2D([], [], color="0.2", **style), side) for side, style in sides.items()]
    if entries:
        handles, labels = zip(*entries, strict=True)
        place: Any = {"loc": "upper left", "bbox_to_anchor": (0, -0.18), "borderaxespad": 0}
        legend = axes.legend(handles, labels, ncols=min(len(entries), 4), **place)
        for text in legend.get_texts():
            text.set_parse_math(False)  # A user's name may hold dollar signs.


def _draw_difference(axes: Axes, time: np.ndarray, panel: Panel) -> None:
    _draw(axes, time, panel)
    if any(values.any() for values in panel.curves.values()):
        axes.set_yscale("log", nonpositive="mask")
    else:
        axes.text(0.5, 0.6, "equal at every sample", ha="center", transform=axes.transAxes)
