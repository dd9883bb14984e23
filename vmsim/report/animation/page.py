"""A frame as a Matplotlib figure: the picture, its legend, a scale and the inertial axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D

from vmsim.report.animation.camera import Camera
from vmsim.report.animation.painter import Polygon
from vmsim.report.animation.solids import Note, round_number
from vmsim.report.style import ShownFigure, styled

SIZE, DPI = (8.0, 5.0), 100
BACKGROUND, _PANEL, _TEXT, _FAINT = "#0d1524", "#080e19", "#e8eef7", "#8797ad"
_MIDDLE, _TRIAD = (5.17, 2.52), np.array([7.55, 0.45])
_LEFT, _RIGHT, _ROW = 0.25, 2.15, 0.21
_MOST_NOTES, _LONGEST_ROW = 15, 28


def page(
    polygons: Sequence[Polygon], notes: Sequence[Note], camera: Camera, title: str, progress: float
) -> Figure:
    with styled():
        figure = ShownFigure(figsize=SIZE, dpi=DPI, facecolor=BACKGROUND)
        _, corners, fills, edges, widths = zip(*polygons, strict=True)
        picture = PolyCollection(corners, facecolors=fills, edgecolors=edges, linewidths=widths)
        picture.set(joinstyle="round", capstyle="round", snap=False)
        picture.set_transform(Affine2D().translate(*_MIDDLE) + figure.dpi_scale_trans)
        figure.add_artist(picture)
        _shade_the_margin(figure)
        _write(figure, _LEFT, 4.65, title, size=15, weight="bold")
        _legend(figure, notes)
        length = round_number(1.3 / camera.scale)
        _stroke(figure, [(_LEFT, 0.3), (_LEFT + length * camera.scale, 0.3)], _FAINT, 1.2)
        _write(figure, _LEFT, 0.42, f"{length:g} m", color=_FAINT)
        for letter, direction in zip("xyz", camera.axes[:2].T, strict=True):
            _stroke(figure, [_TRIAD, _TRIAD + 0.22 * direction], _FAINT, 1.0)
            x, y = _TRIAD + 0.31 * direction
            _write(figure, x, y, letter, color=_FAINT, ha="center")
        _stroke(figure, [(-1, 0.01), (SIZE[0] * progress - 0.03, 0.01)], "#3d78c2", 3.0)
    return figure


def _shade_the_margin(figure: Figure) -> None:
    """The legend stays legible when the ground or a long cable passes behind it."""
    corners = [[(0, 0), (_RIGHT + 0.2, 0), (_RIGHT + 0.2, SIZE[1]), (0, SIZE[1])]]
    panel = PolyCollection(corners, facecolors=_PANEL, linewidths=0, alpha=0.8)
    panel.set_transform(figure.dpi_scale_trans)
    figure.add_artist(panel)


def _legend(figure: Figure, notes: Sequence[Note]) -> None:
    if (rest := len(notes) - _MOST_NOTES) > 1:
        notes = [*notes[:_MOST_NOTES], Note(f"and {rest} more", "")]
    for row, (name, value, color) in enumerate(notes):
        y, room = 4.3 - _ROW * row, max(_LONGEST_ROW - len(value), 8)
        name = name if len(name) <= room else f"{name[: room - 1]}\N{HORIZONTAL ELLIPSIS}"
        _write(figure, _LEFT, y, name, color=color or _FAINT)
        _write(figure, _RIGHT, y, value, ha="right")


def _write(figure: Figure, x: float, y: float, text: str, **style: Any) -> None:
    usual = {"color": _TEXT, "size": 8.5, "va": "center_baseline", "parse_math": False}
    figure.text(x, y, text, transform=figure.dpi_scale_trans, **usual | style)


def _stroke(figure: Figure, points: Any, color: str, width: float) -> None:
    line = LineCollection([points], colors=color, linewidths=width)
    line.set_transform(figure.dpi_scale_trans)
    figure.add_artist(line)
