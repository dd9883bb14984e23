"""How every xarray dataset names its dimensions, units and format."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr

import vmsim

FORMAT = 1
LABELS = {"axis": "xyz", "axis_2": "xyz", "quaternion": "wxyz"}


def dimensions(name: str, shape: tuple[int, ...]) -> tuple[str, ...]:
    known = {(3,): ("axis",), (3, 3): ("axis", "axis_2"), (4,): ("quaternion",)}
    return known.get(shape, tuple(f"{name}_{i}" for i in range(len(shape))))


def variable(dims: Iterable[str], values: Any, unit: str, **attributes: str) -> xr.Variable:
    return xr.Variable(tuple(dims), np.asarray(values), {"units": unit, **attributes})


def labelled(dataset: xr.Dataset, times: np.ndarray) -> xr.Dataset:
    """The dataset with coordinates for its times and components."""
    labels: dict[str, Any] = {name: list(letters) for name, letters in LABELS.items()}
    labels["time"] = variable(["time"], times, "s")
    return dataset.assign_coords({name: v for name, v in labels.items() if name in dataset.dims})


def stamp(**attributes: Any) -> dict[str, Any]:
    """A dataset's attributes, with the version of its layout."""
    return {"format": FORMAT, "vmsim_version": vmsim.__version__, **attributes}
