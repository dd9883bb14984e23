"""The faces and edges of a convex hull. They are found once, from concrete points."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from vmsim.maths.vectors import across

PRISM_SIDES = 24


class Topology(NamedTuple):
    """Indices of vertices."""

    faces: tuple[tuple[int, ...], ...]
    """Counterclockwise from outside. A flat face is one polygon, however it was cut up."""
    edges: tuple[tuple[int, int], ...]
    directions: tuple[tuple[int, int], ...]
    """One edge of each set of parallel ones."""


def convex_hull(points: np.ndarray, most: float = np.inf) -> tuple[np.ndarray, Topology] | None:
    """The corners, in their given order, and how they join; None if they enclose no volume.

    More than `most` corners are not joined.
    """
    from scipy.spatial import ConvexHull, QhullError  # It takes a while to import.

    try:
        corners = points[np.sort(ConvexHull(points).vertices)]
        hull = ConvexHull(corners)
    except QhullError:
        return None
    if len(corners) > most:
        return corners, Topology((), (), ())
    # Mesh files have 32 bits, so the triangles of a flat face are not quite in one plane.
    flat = 1e-6 * np.ptp(corners, axis=0).max()
    planes = {}
    for plane in hull.equations:
        on = np.flatnonzero(np.abs(corners @ plane[:3] + plane[3]) < flat)
        planes.setdefault(tuple(on), plane[:3])
    faces = sorted(_in_turn(corners, np.array(on), normal) for on, normal in planes.items())
    sides = (pair for face in faces for pair in itertools.pairwise((*face, face[0])))
    edges = sorted({(min(pair), max(pair)) for pair in sides})
    along = np.array([corners[j] - corners[i] for i, j in edges])
    along /= np.linalg.norm(along, axis=1, keepdims=True)
    first = np.unique((np.abs(along @ along.T) > 1 - 1e-12).argmax(1))
    return corners, Topology(tuple(faces), tuple(edges), tuple(edges[i] for i in first))


@functools.cache
def template(shape: str) -> tuple[np.ndarray, Topology]:
    """The cube, or the prism within the cylinder, that reaches 1 along each axis."""
    angles = 2 * np.pi * np.arange(PRISM_SIDES) / PRISM_SIDES
    prism = [(np.cos(angle), np.sin(angle), z) for z in (-1, 1) for angle in angles]
    cube = list(itertools.product((-1.0, 1.0), repeat=3))
    hull = convex_hull(np.array(cube if shape == "box" else prism))
    assert hull is not None
    return hull


def _in_turn(corners: np.ndarray, on: np.ndarray, normal: np.ndarray) -> tuple[int, ...]:
    offsets, x = corners[on] - corners[on].mean(0), across(normal)
    order = on[np.argsort(np.arctan2(offsets @ np.cross(normal, x), offsets @ x))]
    return tuple(np.roll(order, -order.argmin()).tolist())
