"""Thrust curves from RASP .eng files and from tables of time and thrust."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from vmsim.errors import InputError, Problem
from vmsim.files.column_units import unit_factor
from vmsim.files.lines import Line, lines_of
from vmsim.files.table import Table, under_header, without_header
from vmsim.files.text import locate, read_text
from vmsim.parameters.arrays import History
from vmsim.parameters.specs import read_argument

_UNIT = re.compile(
    r"[(\[]([^)\]]{1,60})[)\]]|(?:^|[_/ ])(ms|us|min|kn|mn|lbf?s?|kgf?|gf?)$", re.IGNORECASE
)
# Each column: what its name looks like, and its unit.
_COLUMNS = ((r"time|^t(?![a-z])", "s"), (r"thrust|force|^f(?![a-z])", "N"))
_RASP_HEADER_FIELDS = 7


def read_thrust_curve(path: str | os.PathLike[str]) -> np.ndarray:
    """Rows of time in s and thrust in N, for a thruster's `curve`.

    A table has those two columns, or a header that names them, perhaps with other units, as in
    "Thrust (lbf)".
    """
    text = read_text(locate(path))
    try:
        rows = (_rasp_rows if Path(path).suffix.lower() == ".eng" else _table_rows)(lines_of(text))
        return read_argument("The curve", rows, History(unit="N", shape=None, at_least=0))
    except InputError as error:
        raise error.within(f"{path}: ") from None


def with_curve(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A thruster's table with the rows of the file that it names."""
    if not isinstance(table.get("curve"), str):
        return table
    try:
        return table | {"curve": read_thrust_curve(locate(table["curve"], folder))}
    except InputError as error:
        raise error.within("curve: ") from None


def _rasp_rows(lines: list[Line]) -> np.ndarray:
    rows = [line._replace(cells=line.text.partition(";")[0].split()) for line in lines]
    rows = [row for row in rows if row.cells]
    if rows and len(rows[0].cells) >= _RASP_HEADER_FIELDS:
        rows = rows[1:]
    for row in (row for row in rows if len(row.cells) >= _RASP_HEADER_FIELDS):
        raise row.error("starts another motor. Keep one motor in the file.")
    if not rows:
        raise InputError(Problem("The file", "has no data. Give a time and a thrust per line."))
    return _two_columns(Table(["time", "thrust"], rows, []))


def _table_rows(lines: list[Line]) -> np.ndarray:
    if table := under_header(lines, _is_header):
        columns = [found[0] for found in _named_columns(table.names)]
        scales = [_scale(table.names[c], u) for c, (_, u) in zip(columns, _COLUMNS, strict=True)]
        return table.grid(columns) * scales
    table = without_header(lines)
    # Only a title that holds no unit can be passed over safely.
    for line in (line.split(line.delimiter()) for line in table.heading):
        if (len(line.filled) == 2 or not line.is_comment) and any(map(_UNIT.search, line.cells)):
            raise line.error(
                'has units, but no columns that are named "time" and "thrust". Rename them.'
            )
    return _two_columns(table)


def _two_columns(table: Table) -> np.ndarray:
    for row in (row for row in table.rows if len(row.cells) != 2):
        raise row.error("is not a time and a thrust. Give two numbers, with points for decimals.")
    return table.grid()


def _named_columns(names: list[str]) -> list[list[int]]:
    return [
        [i for i, name in enumerate(names) if re.search(pattern, name, re.IGNORECASE)]
        for pattern, _ in _COLUMNS
    ]


def _is_header(line: Line) -> bool:
    times, thrusts = _named_columns(line.cells)
    is_prose = len(line.cells) > 2 and line.delimiter() is None
    if not times or not thrusts or times == thrusts or is_prose:
        return False
    if len(times) > 1 or len(thrusts) > 1:
        raise line.error("names more than one time or thrust. Keep one column of each.")
    return True


def _scale(name: str, unit: str) -> float:
    found = _UNIT.search(name)
    return unit_factor(name, found[1] or found[2], unit) if found else 1.0
