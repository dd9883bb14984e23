"""The files that contact names: height fields, and the meshes of colliders."""

from pathlib import Path
from typing import Any

import numpy as np

from vmsim.errors import InputError
from vmsim.files.column_units import length_unit
from vmsim.files.lines import lines_of
from vmsim.files.mesh_file import with_mesh
from vmsim.files.table import Table, without_header
from vmsim.files.text import locate, read_text


def with_vertices(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A collider's table with the vertices of the mesh that it names."""
    read = with_mesh(table, folder)
    return {key: value for key, value in read.items() if key != "faces" or key in table}


def with_heights(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The ground's table with the rows of the file that it names."""
    if not isinstance(name := table.get("heights"), str):
        return table
    try:
        return table | {"heights": read_heights(locate(name, folder))}
    except InputError as error:
        raise error.within("heights: ") from None


def read_heights(path: Path) -> np.ndarray:
    text = read_text(path)
    try:
        table = without_header(lines_of(text))
        _refuse_labels(table)
        return table.grid() * length_unit(table.heading)
    except InputError as error:
        raise error.within(f"{path}: ") from None


def _refuse_labels(table: Table) -> None:
    """Any grid of numbers is a terrain, so nothing later would notice that some are not heights."""
    (first, *others), width = table.rows, len(table.names)
    has_decimals = any(not cell.lstrip("-").isdigit() for row in others for cell in row.cells)
    if width > 2 and has_decimals and first.cells == [str(n) for n in range(width)]:
        raise first.error("could be the columns' numbers. Remove it, or write heights as 0.0, 1.0.")
    for line in (line.split(line.delimiter()) for line in table.heading[-1:]):
        initials = [cell[:1].lower() for cell in line.cells]
        if len(initials) == width and (initials[0] == "" or initials[:2] == ["x", "y"]):
            raise line.error(
                "shows that the rows start with a label or a position. Give the heights alone, "
                "with a row for each x and a column for each y."
            )
