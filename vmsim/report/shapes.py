"""The shapes of flexible bodies over time."""

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from vmsim.report.style import ShownFigure, plain
from vmsim.simulation.trajectory import Trajectory

_MOST_SHAPES, _MOST_BODIES = 41, 16


def shape_figures(trajectory: Trajectory) -> dict[str, Figure]:
    names = [
        name
        for name in trajectory
        if name.endswith(".shape") and trajectory.unit(name) == "m"
        if trajectory[name].ndim == 3 and trajectory[name].shape[2] == 3
    ]
    return {  # A name never becomes a file's.
        f"shape_{number}": _figure(name, np.asarray(trajectory.time), np.asarray(trajectory[name]))
        for number, name in enumerate(names[:_MOST_BODIES], 1)
    }


def _figure(name: str, time: np.ndarray, shapes: np.ndarray) -> Figure:
    """Its longest extent runs across the page, against each other axis along which it moves."""
    extents, travels = (
        np.ptp(shapes, (0, 1)),
        np.ptp(shapes, (0, 1) if len(time) == 1 else 0).reshape(-1, 3).max(0),
    )
    along = int(np.ptp(shapes[0], 0).argmax())
    others = [axis for axis in range(3) if axis != along]
    moving = [axis for axis in others if travels[axis] > 1e-6 * travels[others].max()] or others[:1]
    # The nodes of a mesh come in no order, so a line through them would only zigzag.
    steps = np.diff(shapes[0], axis=0)
    lengths = np.linalg.norm(steps, axis=1)
    is_path = ((steps[1:] * steps[:-1]).sum(1) < 0.5 * lengths[1:] * lengths[:-1]).sum() <= 2
    colors = ScalarMappable(Normalize(time[0], time[-1]), colormaps["viridis"])
    figure = ShownFigure(figsize=(8, 2 + 2.5 * len(moving)), layout="constrained")
    panels = figure.subplots(len(moving), sharex=True, squeeze=False)[:, 0]
    for axes, axis in zip(panels, moving, strict=True):
        for index in np.unique(np.linspace(0, len(time) - 1, _MOST_SHAPES).round().astype(int)):
            points, color = shapes[index][:, [along, axis]].T, colors.to_rgba(time[index])
            axes.plot(*points, "-" if is_path else ".", color=color, linewidth=0.9, markersize=3)
        true_scale = extents[axis] > 0.2 * extents[along]
        axes.set_ylabel(f"{'xyz'[axis]} (m){'' if true_scale else ', magnified'}")
        if true_scale:
            axes.set_aspect("equal", "box")
    panels[0].set_title(f"{plain(name.removesuffix('.shape'))}: shape in its parent's frame")
    panels[-1].set_xlabel(f"{'xyz'[along]} (m)")
    if len(time) > 1:
        figure.colorbar(colors, ax=list(panels), label="Time (s)")
    return figure
