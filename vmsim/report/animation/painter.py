"""A frame's items as flat polygons, painted from the farthest to the nearest."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D
from scipy.spatial import ConvexHull, QhullError

from vmsim.report.animation.camera import Camera
from vmsim.report.animation.scenery import Patch
from vmsim.report.animation.solids import (
    Arrow,
    Blob,
    Item,
    Line,
    Note,
    Solid,
    clipped,
    normalized,
    round_number,
)
from vmsim.report.style import ShownFigure, styled

GROUND, WATER = "#59606e", "#1c6fa8"
_MURK = 0.25 * np.array(to_rgb(WATER))
_LIGHT = normalized(np.array([-0.45, 0.75, 0.5]))
_ON_THE_GROUND, _SUBMERGED, _SURFACE, _DRY, _ON_TOP = range(5)
_SHAFT, _HEAD = 0.014, 0.13  # Inches.

Project = Callable[[np.ndarray], np.ndarray]
SIZE, DPI = (8.0, 5.0), 100
BACKGROUND, _PANEL, _TEXT, _FAINT = "#0d1524", "#080e19", "#e8eef7", "#8797ad"
_MIDDLE, _TRIAD = (5.17, 2.52), np.array([7.55, 0.45])
_LEFT, _RIGHT, _ROW = 0.25, 2.15, 0.21
_MOST_NOTES, _LONGEST_ROW = 15, 28


class Polygon(NamedTuple):
    order: tuple[int, float]
    """Its layer, and then its nearness."""
    corners: np.ndarray
    """In inches from the picture's middle."""
    fill: Any
    edge: Any
    width: float


def paint(
    items: Iterable[Item], project: Project, ground: Patch | None, water: Patch | None
) -> list[Polygon]:
    polygons = []
    for patch, color, alpha, layer in (
        (ground, GROUND, 0.62, _ON_THE_GROUND),
        (water, WATER, 0.42, _SURFACE),
    ):
        polygons += _surface(patch, project, color, alpha, layer) if patch else ()
    for item in items:
        if isinstance(item, Solid):
            polygons += _solid(item, project, water)
        elif isinstance(item, Blob):
            polygons += _blob(item, project, water)
        elif isinstance(item, Line):
            polygons += _line(item, project, water)
        elif isinstance(item, Arrow):
            polygons += _arrow(item, project)
    return sorted(polygons, key=lambda polygon: polygon.order)


def _normals(faces: np.ndarray) -> np.ndarray:
    return normalized(np.cross(faces[:, 1] - faces[:, 0], faces[:, -1] - faces[:, 0]))


def _layers(points: np.ndarray, water: Patch | None) -> Any:
    """The camera is above the water, so all that is under it lies behind it."""
    heights = np.ones(points.shape[:-1]) if water is None else water.heights(points)
    return np.where(heights < 0, _SUBMERGED, _DRY)


def _surface(
    patch: Patch, project: Project, color: str, alpha: float, layer: int
) -> Iterator[Polygon]:
    faces = project(patch.faces)
    light = _normals(faces) @ _LIGHT
    # Slopes are gentle, so their shading is stronger than a solid's.
    gain = np.clip(1 + 2 * (light - np.median(light)), 0.45, 1.6)
    fills = np.clip(gain[:, None] * to_rgb(color), 0, 1)
    for face, fill, fade in zip(faces, fills, patch.fade, strict=True):
        edge = (*(0.6 * fill + 0.4), 0.3 * fade)
        yield Polygon((layer, face[0, 2]), face[:, :2], (*fill, alpha * fade), edge, 0.4)


def _solid(solid: Solid, project: Project, water: Patch | None) -> Iterator[Polygon]:
    corners = solid.points[solid.faces]
    faces = project(corners)
    normals, color = _normals(faces), np.array(to_rgb(solid.color))
    shown = (normals[:, 2] > 0) | bool(solid.edge)
    light = (normals * np.sign(normals[:, 2:])) @ _LIGHT
    fills = (0.38 + 0.62 * np.clip(0.2 + 0.8 * light, 0, 1))[:, None] * color
    heights = np.ones(corners.shape[:2]) if water is None else water.heights(corners)
    columns = faces, faces[..., 2].mean(1), fills, heights.min(1), heights.max(1), heights
    for face, nearness, fill, low, high, height in zip(*(c[shown] for c in columns), strict=True):
        pieces = [(_SUBMERGED if high < 0 else _DRY, face)]
        if low < 0 < high:
            pieces = [(_SUBMERGED, clipped(face, height)), (_DRY, clipped(face, -height))]
        for layer, piece in pieces:
            seen = 0.72 * fill + _MURK if layer == _SUBMERGED else fill
            # An edge in the face's own color closes the hairline between two opaque faces.
            edge = (*color, solid.edge) if solid.edge else (*seen, float(solid.alpha == 1))
            width = 0.7 if solid.edge else 0.4
            yield Polygon((layer, nearness), piece[:, :2], (*seen, solid.alpha), edge, width)


def _blob(blob: Blob, project: Project, water: Patch | None) -> Iterator[Polygon]:
    if len(blob.points) < 3:
        return
    points, color = project(blob.points), to_rgb(blob.color)
    try:
        outline = points[ConvexHull(points[:, :2]).vertices, :2]
    except QhullError:  # It is seen edge on.
        outline = points[:, :2]
    # By its far end, so that what is inside it stays in front, and a flame's core on its glow.
    order = int(_layers(blob.points.mean(0), water)), points[:, 2].min()
    yield Polygon(order, outline, (*color, blob.alpha), (*color, blob.edge), 0.8)


def _line(line: Line, project: Project, water: Patch | None) -> Iterator[Polygon]:
    points, edge = project(line.points), (*to_rgb(line.color), line.alpha)
    for i, layer in enumerate(_layers(line.points[1:], water)):
        ends = points[i : i + 2]
        corners = ends[:, :2] + [[0, 0], [1e-4, 0]]  # Without length, not even a dot is drawn.
        yield Polygon((layer, ends[:, 2].mean()), corners, (0, 0, 0, 0), edge, line.width)


def _arrow(arrow: Arrow, project: Project) -> Iterator[Polygon]:
    tail, tip = project(arrow.points)[:, :2]
    length, along = np.linalg.norm(tip - tail), normalized(tip - tail)
    head = min(_HEAD, 0.6 * length / arrow.heads)
    side = [(0.0, _SHAFT)]
    for behind in range(arrow.heads, 0, -1):
        side += [(length - behind * head, _SHAFT), (length - behind * head, 0.4 * head)]
    outline = np.array([*side, (length, 0.0), *((x, -y) for x, y in side[::-1])])
    corners = tail + outline @ np.array([along, [-along[1], along[0]]])
    yield Polygon((_ON_TOP, 0.0), corners, (*to_rgb(arrow.color), 1.0), (0, 0, 0, 0.5), 0.4)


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
