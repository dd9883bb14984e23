"""The ground and the water's surface, as grids that are fixed in space and fade with distance."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jax import Array
from scipy.ndimage import map_coordinates

from vmsim.compiler.wrappers import compiled
from vmsim.environment.flows import downward_gravity
from vmsim.environment.ground import Ground
from vmsim.environment.water import Water
from vmsim.report.animation.solids import axes_about, round_number
from vmsim.scenario.scenario import Scenario

_CELLS = 18
"""From the middle to each side."""


class Patch(NamedTuple):
    """The part of a surface that one frame shows."""

    axes: np.ndarray
    corner: np.ndarray
    cell: float
    levels: np.ndarray
    """Along the last of the axes, on the grid of the other two."""
    faces: np.ndarray
    """Shaped (face, 4, 3)."""
    fade: np.ndarray

    def heights(self, points: np.ndarray) -> np.ndarray:
        """Of points above the surface."""
        local = points.reshape(-1, 3) @ self.axes
        places = (local[:, :2] - self.corner).T / self.cell
        below = map_coordinates(self.levels, places, order=1, mode="nearest")
        return (local[:, 2] - below).reshape(points.shape[:-1])


class Surface(NamedTuple):
    axes: np.ndarray
    """Its last column points out of the ground or the water."""
    level: Callable[[float, np.ndarray], Any]
    """From the time and points of the plane through the origin, its height above each."""

    def patch(self, time: float, target: np.ndarray, reach: float) -> Patch:
        cell, middle = round_number(2.5 * reach / _CELLS), (target @ self.axes)[:2]
        corner, steps = (np.round(middle / cell) - _CELLS) * cell, np.arange(2 * _CELLS + 1) * cell
        flat = corner + np.stack(np.meshgrid(steps, steps, indexing="ij"), -1)
        grid = flat @ self.axes[:, :2].T
        levels = np.asarray(self.level(time, grid.reshape(-1, 3))).reshape(grid.shape[:2])
        grid = grid + levels[..., None] * self.axes[:, 2]
        faces = np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]], 2)
        distance = np.linalg.norm(flat[:-1, :-1] + cell / 2 - middle, axis=-1) / reach
        fade = np.clip(2.2 * (1 - distance), 0, 1)
        return Patch(self.axes, corner, cell, levels, faces[fade > 0], fade[fade > 0])


def ground_of(scenario: Scenario) -> Surface | None:
    if (ground := scenario.ground) is None:
        return None
    normal = np.asarray(ground.normal)
    up = normal if ground.heights is None else np.sign(normal[2]) * np.eye(3)[2]
    return Surface(axes_about(up), lambda _, points: _ground_level(ground, up, points))


def water_of(scenario: Scenario) -> Surface | None:
    if (water := scenario.water) is None:
        return None

    def level(time: float, points: np.ndarray) -> Any:
        return _water_level(water, scenario.gravity, np.asarray(time), points)

    return Surface(axes_about(np.array([0.0, 0.0, -1.0])), level)


@compiled
def _ground_level(ground: Ground, up: Any, points: Any) -> Array:
    distance, normal = ground.with_border().distance(points)
    return -distance / (normal @ up)


@compiled
def _water_level(water: Water, gravity: Any, time: Any, points: Any) -> Array:
    waves = water.waves(downward_gravity({"gravity": gravity}))
    return 0 * points[:, 0] if waves is None else waves.at(time, points.T).elevation
