"""Picking parts of a study's dataset by name and by time."""

from typing import Any

import numpy as np
import xarray as xr

from vmsim.errors import InputError, Problem, suggest
from vmsim.parameters.entries import entry_paths
from vmsim.parameters.specs import Number, read_argument
from vmsim.simulation.trajectory import UnknownOutputError


def pick(dataset: xr.Dataset, name: str) -> xr.DataArray:
    """A variable, or one component such as "hub.omega.x"."""
    if name in dataset.variables:
        return dataset[name]
    known = [
        str(key) for key, v in dataset.variables.items() if "units" in v.attrs and key != "time"
    ]
    for whole in known:
        dims = _component_dims(dataset[whole])
        shape = tuple(dataset.sizes[dim] for dim in dims)
        for path, index in zip(entry_paths(whole, shape), np.ndindex(shape), strict=True):
            if path == name:
                return (
                    dataset[whole].isel(dict(zip(dims, index, strict=True)), drop=True).rename(name)
                )
    raise UnknownOutputError(
        Problem(f'"{name}"', f"was not kept. {suggest(name, known, 'Here are')}")
    )


def at_time(values: xr.DataArray, time: Any) -> xr.DataArray:
    """The sample nearest to a time, or the last. Values without time stay as they are."""
    if "time" not in values.dims:
        return values
    if time is None:
        return values.isel(time=-1)
    spec = Number(unit="s", at_least=float(values["time"][0]), at_most=float(values["time"][-1]))
    return values.sel(time=read_argument("time", time, spec), method="nearest")


def require_single(values: xr.DataArray) -> None:
    if values.ndim:
        example = entry_paths(str(values.name), values.shape)[0]
        raise InputError(
            Problem(f'"{values.name}"', f'has components. Pick one, as in "{example}".')
        )


def _component_dims(values: xr.DataArray) -> list[Any]:
    return [dim for dim in values.dims if dim not in ("run", "time", "parameter", "order")]
