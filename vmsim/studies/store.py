"""A sweep on disk: `sweep.json`, `inputs.npz`, and a file for each finished chunk."""

import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr

from vmsim.errors import InputError, Problem, VmsimError
from vmsim.files.archives import open_arrays
from vmsim.files.atomic import staged
from vmsim.files.text import locate, read_text
from vmsim.parameters.specs import Setting, read_argument
from vmsim.studies.batch import Chunk
from vmsim.studies.results import Plan, Results
from vmsim.studies.selection import Kept

FORMAT = 1
_DAMAGE = (ValueError, KeyError, TypeError, AttributeError, RecursionError)


class Store:
    """Each file appears whole or not at all, so a sweep may be killed at any moment."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        if not isinstance(folder, str | os.PathLike):
            raise InputError(Problem("store", "is not a folder's name. Give one.", folder))
        self.folder = locate(folder)

    def exists(self) -> bool:
        return os.path.lexists(self.folder / "sweep.json")

    def create(self, plan: Plan, chunk: int, identity: Mapping[str, Any]) -> None:
        others = (
            p.name for p in self.folder.glob("*") if not p.name.startswith((".", "inputs.npz"))
        )
        if other := next(others, None):
            raise self.error(f'holds "{other}" but no sweep. Choose a new or an empty folder.')
        header = {
            "format": FORMAT,
            "chunk": chunk,
            "inputs": dict(plan.units),
            "outputs": {name: kept._asdict() for name, kept in plan.layout.items()},
            "attributes": plan.attributes,
            "identity": identity,
        }
        with staged(self.folder) as scratch:  # The header moves in last.
            np.savez(scratch / "inputs.npz", *plan.inputs.values(), times=plan.times)
            (scratch / "sweep.json").write_text(json.dumps(header, indent=2), encoding="utf-8")

    def read_header(self) -> tuple[Plan, int, dict[str, Any]]:
        """The plan, the runs in a chunk, and what identifies the sweep beyond its plan."""
        if not self.exists():
            raise self.error("has no sweep.json. Give the folder that was a sweep's store.")
        try:
            header = json.loads(read_text(self.folder / "sweep.json"))
            if (version := header["format"]) == FORMAT:
                return self._described_by(header)
        except _DAMAGE as error:
            raise self.error(f"is damaged ({error}). Restore it, or use a new folder.") from None
        raise self.error(f"has format {version}. Upgrade vmsim to read it.")

    def _described_by(self, header: Any) -> tuple[Plan, int, dict[str, Any]]:
        with open_arrays(self.folder / "inputs.npz") as arrays:
            inputs = {path: arrays[f"arr_{i}"] for i, path in enumerate(header["inputs"])}
            times = arrays["times"]
        layout = {
            name: Kept(tuple(kept["dims"]), tuple(kept["shape"]), kept["unit"])
            for name, kept in header["outputs"].items()
        }
        plan = Plan(inputs, header["inputs"], layout, times, header["attributes"])
        chunk = read_argument("chunk", header["chunk"], Setting(at_least=1, whole=True))
        return plan, chunk, header["identity"]

    def write(self, number: int, chunk: Chunk, plan: Plan) -> None:
        values = (chunk.values[name] for name in plan.layout)
        try:
            with staged(self.folder) as scratch:
                np.savez(scratch / _name(number), *values, status=chunk.status, reason=chunk.reason)
        except VmsimError as error:
            raise VmsimError(
                f"{error} The runs that were finished are kept there: make room, or move the "
                "folder, and the same call goes on from them."
            ) from None

    def read_chunks(self, plan: Plan, size: int) -> Iterator[tuple[int, Chunk]]:
        """The finished chunks. One that fails its checksum, as after a power cut, is left out."""
        for number, first in enumerate(range(0, plan.runs, size)):
            try:
                with open_arrays(self.folder / _name(number)) as arrays:
                    values = {name: arrays[f"arr_{i}"] for i, name in enumerate(plan.layout)}
                    chunk = Chunk(values, arrays["status"], arrays["reason"])
            except _DAMAGE:
                continue
            if len(chunk.status) == min(size, plan.runs - first):
                yield number, chunk

    def error(self, reason: str) -> InputError:
        return InputError(Problem(f"The store {self.folder}", reason))


def open_sweep(store: str | os.PathLike[str]) -> xr.Dataset:
    """What a sweep has stored so far. The other runs are NaN, with the status `NOT_RUN`."""
    on_disk = Store(store)
    plan, size, _ = on_disk.read_header()
    results = Results(plan)
    for number, chunk in on_disk.read_chunks(plan, size):
        results.add(number * size, chunk)
    return results.dataset()


def _name(number: int) -> str:
    return f"chunk-{number:06d}.npz"
