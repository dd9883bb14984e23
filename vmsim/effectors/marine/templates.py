"""Closed meshes of the primitives, from -1 to 1 and with their exact volumes.

Each is its own mirror image in the three planes of its axes, so that no mesh gives a torque that
its shape would not.
"""

import functools
import itertools

import numpy as np

from vmsim.effectors.marine.mesh import Mesh, compacted, welded


@functools.cache
def ball(faces: int) -> Mesh:
    """An icosahedron, divided and blown up."""
    from scipy.spatial import ConvexHull

    golden, parts = (1 + np.sqrt(5)) / 2, max(round(np.sqrt(faces / 20)), 1)
    signs = itertools.product((-1, 1), (-golden, golden), range(3))
    corners = np.array([np.roll([0, a, b], shift) for a, b, shift in signs])
    weights = np.array([(i, j - i, parts - j) for j in range(parts + 1) for i in range(j + 1)])
    points = (weights @ corners[ConvexHull(corners).simplices]).reshape(-1, 3)
    points = points[np.unique(points.round(9) + 0.0, axis=0, return_index=True)[1]]
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    hull = ConvexHull(points)
    return _outward(Mesh(points * np.cbrt(4 / 3 * np.pi / hull.volume), hull.simplices))


@functools.cache
def cube(faces: int) -> Mesh:
    line = np.linspace(-1, 1, max(round(np.sqrt(faces / 24)), 1) + 1)
    u, v = np.meshgrid(line, line)
    sides = [
        np.roll(np.stack([u, v, np.full_like(u, side)], -1), shift, -1)
        for side in (-1, 1)
        for shift in range(3)
    ]
    return _from_grids(sides)


@functools.cache
def drum(faces: int) -> Mesh:
    """A cylinder about z."""
    around = 4 * max(round(np.sqrt(faces) / 4), 2)
    rows = max(round(faces / (4 * around)), 3)
    rings = max(rows // 5, 1)
    spoke, wall = np.arange(rings) / rings, np.linspace(-1, 1, rows - 2 * rings + 1)
    radii = np.r_[spoke, np.ones_like(wall), spoke[::-1]][:, None]
    heights = np.r_[-np.ones(rings), wall, np.ones(rings)][:, None]
    step = 2 * np.pi / around
    radii, angles = radii * np.sqrt(step / np.sin(step)), step * (np.arange(around + 1) % around)
    grid = np.broadcast_arrays(radii * np.cos(angles), radii * np.sin(angles), heights)
    return _from_grids([np.stack(grid, -1)])


def _from_grids(grids: list[np.ndarray]) -> Mesh:
    """Four triangles about the middle of each cell. Two would favor one diagonal."""
    triangles = []
    for grid in grids:
        ring = [grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]]
        middle = np.mean(ring, 0)
        triangles += [np.stack([ring[i - 1], ring[i], middle], -2) for i in range(4)]
    points = np.concatenate([t.reshape(-1, 3) for t in triangles])
    return _outward(compacted(welded(Mesh(points, np.arange(len(points)).reshape(-1, 3)))))


def _outward(mesh: Mesh) -> Mesh:
    """Of a convex mesh about the origin."""
    inward = np.linalg.det(mesh.vertices[mesh.faces]) < 0
    return Mesh(mesh.vertices, np.where(inward[:, None], mesh.faces[:, ::-1], mesh.faces))
