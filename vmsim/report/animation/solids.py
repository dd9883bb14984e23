"""What a picture is made of, in inertial coordinates, and the geometry that goes with it."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from vmsim.effectors.marine.mesh import Mesh
from vmsim.effectors.marine.templates import ball

_MOST_FACES, _COARSE_CELLS = 6000, 36


class Solid(NamedTuple):
    """A lit mesh whose faces look outward. Each has as many corners."""

    points: np.ndarray
    faces: np.ndarray
    color: str
    alpha: float = 1.0
    edge: float = 0.0
    """The opacity of its edges. With them, its far side is drawn too."""


class Blob(NamedTuple):
    """The outline of a convex body, filled with one color."""

    points: np.ndarray
    color: str
    alpha: float
    edge: float = 0.0


class Line(NamedTuple):
    points: np.ndarray
    color: str
    width: float
    alpha: float = 1.0


class Arrow(NamedTuple):
    points: np.ndarray
    """Its tail and its tip."""
    color: str
    heads: int
    """One for a force and two for a torque."""


class Note(NamedTuple):
    """A row of the legend."""

    name: str
    value: str
    color: str | None = None


Item = Solid | Blob | Line | Arrow | Note


def convex(points: np.ndarray) -> Mesh:
    hull = ConvexHull(points)
    a, b, c = points[hull.simplices].swapaxes(0, 1)
    inward = (np.cross(b - a, c - a) * hull.equations[:, :3]).sum(1) < 0
    return Mesh(points, np.where(inward[:, None], hull.simplices[:, ::-1], hull.simplices))


def lathed(radii: Any, heights: Any, count: int = 24) -> np.ndarray:
    """Rings about z."""
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    radii, heights = np.asarray(radii)[:, None], np.asarray(heights)[:, None]
    rings = np.broadcast_arrays(radii * np.cos(angles), radii * np.sin(angles), heights)
    return np.stack(rings, -1).reshape(-1, 3)


CUBE = Mesh(
    np.array(list(itertools.product((-1.0, 1.0), repeat=3))),
    np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]),
)
BALL, DRUM = ball(180), convex(lathed([1, 1], [-1, 1]))


def axes_about(z: Any) -> np.ndarray:
    """A rotation whose last column is this unit vector."""
    x = np.eye(3)[np.abs(z).argmin()]
    x = normalized(x - (x @ z) * z)
    return np.stack([x, np.cross(z, x), z], 1)


def normalized(vectors: Any) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1.0)


def equivalent_box(mass: float, inertia: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The half sides and the axes of the uniform box with this mass and central inertia."""
    if mass <= 0:
        return np.zeros(3), np.eye(3)
    # Rounding would otherwise choose the axes between equal moments, and anew in each frame.
    moments, axes = np.linalg.eigh(np.where(abs(inertia) > 1e-9 * abs(inertia).max(), inertia, 0))
    axes = axes * np.sign(np.linalg.det(axes))
    return np.sqrt(1.5 * np.maximum(moments.sum() - 2 * moments, 0) / mass), axes


def coarsened(mesh: Mesh) -> Mesh:
    """With the vertices in each cell of a grid merged, if it has more faces than can be seen."""
    if len(mesh.faces) <= _MOST_FACES:
        return mesh
    cells = (mesh.vertices / np.ptp(mesh.vertices, axis=0) * _COARSE_CELLS).round()
    _, first, merged = np.unique(cells, axis=0, return_index=True, return_inverse=True)
    faces = merged.reshape(-1)[mesh.faces]
    return Mesh(mesh.vertices[first], faces[(faces != np.roll(faces, 1, 1)).all(1)])


def crossings(a: np.ndarray, b: np.ndarray, height_a: Any, height_b: Any) -> np.ndarray:
    """Where the height is zero on those segments from `a` to `b` on which it changes sign."""
    cut = (height_a < 0) != (height_b < 0)
    fraction = height_a[cut] / (height_a[cut] - height_b[cut])
    return a[cut] + fraction[:, None] * (b[cut] - a[cut])


def clipped(corners: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """The part of a convex polygon on which a linear height is negative."""
    kept = []
    for i in range(len(corners)):
        before, here = heights[i - 1], heights[i]
        if (before < 0) != (here < 0):
            kept.append(corners[i - 1] + before / (before - here) * (corners[i] - corners[i - 1]))
        if here < 0:
            kept.append(corners[i])
    return np.array(kept).reshape(-1, 3)


def round_number(value: float) -> float:
    """The largest of 1, 2 and 5 times a power of ten that is not above it."""
    power = 10 ** np.floor(np.log10(value))
    return float(max(step * power for step in (0.5, 1, 2, 5) if step * power <= value))
