"""The files that contact names: height fields, and the meshes of colliders."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from vmsim.errors import InputError, Problem
from vmsim.files.mesh_file import with_mesh
from vmsim.files.text import read_text


def with_vertices(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A collider's table with the vertices of the mesh that it names."""
    read = with_mesh(table, folder)
    return {key: value for key, value in read.items() if key != "faces" or key in table}


def with_heights(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The ground's table with the rows of the file that it names."""
    if not isinstance(name := table.get("heights"), str):
        return table
    try:
        text = read_text((folder / name).expanduser())
    except InputError as error:
        raise error.within("heights: ") from None
    try:
        rows = io.StringIO(text if text.strip() else "empty")
        return table | {
            "heights": np.loadtxt(rows, delimiter="," if "," in text else None, ndmin=2)
        }
    except ValueError:
        reason = (
            "is not a table of heights. Give rows of equally many numbers in m, with commas or "
            "spaces between them and no header."
        )
        raise InputError(Problem("heights", reason, name)) from None
