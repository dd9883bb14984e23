"""A frame's items as flat polygons, painted from the farthest to the nearest."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import to_rgb
from scipy.spatial import ConvexHull, QhullError

from vmsim.report.animation.scenery import Patch
from vmsim.report.animation.solids import Arrow, Blob, Item, Line, Solid, clipped, normalized

GROUND, WATER = "#59606e", "#1c6fa8"
_MURK = 0.25 * np.array(to_rgb(WATER))
_LIGHT = normalized(np.array([-0.45, 0.75, 0.5]))
_ON_THE_GROUND, _SUBMERGED, _SURFACE, _DRY, _ON_TOP = range(5)
_SHAFT, _HEAD = 0.014, 0.13  # Inches.

Project = Callable[[np.ndarray], np.ndarray]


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
