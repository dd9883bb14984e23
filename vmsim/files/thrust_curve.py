"""Thrust curves from RASP .eng files and from tables of time and thrust."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from vmsim.errors import InputError, Problem
from vmsim.files.table import NUMBER, Line, filled_cells, unit_factor
from vmsim.files.text import read_text
from vmsim.parameters.arrays import History
from vmsim.parameters.specs import read_argument

_UNIT = re.compile(r"[(\[]([^)\]]+)[)\]]|[_/ ](ms|kn|lbf|kgf|kg|g)$", re.IGNORECASE)
# Each column: what its name looks like, and its unit.
_COLUMNS = ((r"time|^t(?![a-z])", "s"), (r"thrust|force|^f(?![a-z])", "N"))
_RASP_HEADER_FIELDS = 7


def read_thrust_curve(path: str | os.PathLike[str]) -> np.ndarray:
    """Rows of time in s and thrust in N, for a thruster's `curve`.

    A table has those two columns, or a header that names them, perhaps with other units, as in
    "Thrust (lbf)".
    """
    lines = read_text(Path(path).expanduser()).split("\n")
    try:
        rows = list((_rasp_rows if Path(path).suffix.lower() == ".eng" else _table_rows)(lines))
        if not rows:
            raise InputError(Problem("The file", "has no data. Give a time and a thrust per line."))
        return read_argument("The curve", rows, History(unit="N", shape=None, at_least=0))
    except InputError as error:
        raise error.within(f"{path}: ") from None


def with_curve(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A thruster's table with the rows of the file that it names."""
    if not isinstance(table.get("curve"), str):
        return table
    try:
        return table | {"curve": read_thrust_curve(folder / table["curve"])}
    except InputError as error:
        raise error.within("curve: ") from None


def _rasp_rows(texts: list[str]) -> Iterator[list[float]]:
    lines = (Line(i, text, text.partition(";")[0].split()) for i, text in enumerate(texts, 1))
    for index, line in enumerate(line for line in lines if line.cells):
        if len(line.cells) < _RASP_HEADER_FIELDS:
            yield _numbers(line, [0, 1], width=2)
        elif index:
            raise line.error("starts another motor. Keep one motor in the file.")


def _table_rows(texts: list[str]) -> Iterator[list[float]]:
    lines = [Line(i, text, filled_cells(text)) for i, text in enumerate(texts, 1)]
    lines = [line for line in lines if line.cells]
    for index, header in enumerate(lines):
        if columns := _named_columns(header):
            scales = [
                _scale(header.cells[c], u) for c, (_, u) in zip(columns, _COLUMNS, strict=True)
            ]
            for line in _without_comments(lines[index + 1 :]):
                yield list(np.multiply(scales, _numbers(line, columns, len(header.cells))))
            return
    # Without such a header, only lines that hold no number and no unit can be passed over safely.
    started = False
    for line in _without_comments(lines):
        if not started and any(map(_UNIT.search, line.cells)):
            raise line.error(
                'has units, but no columns that are named "time" and "thrust". Rename them.'
            )
        if started := started or any(map(NUMBER.fullmatch, line.cells)):
            yield _numbers(line, [0, 1], width=2)


def _without_comments(lines: list[Line]) -> list[Line]:
    return [line for line in lines if not line.is_comment]


def _named_columns(line: Line) -> list[int] | None:
    matches = [
        [i for i, cell in enumerate(line.cells) if re.search(pattern, cell, re.IGNORECASE)]
        for pattern, _ in _COLUMNS
    ]
    is_prose = len(line.cells) > 2 and not re.search(r"[;\t,|]", line.text)
    if not all(matches) or matches[0] == matches[1] or is_prose:
        return None
    if any(len(columns) > 1 for columns in matches):
        raise line.error("names more than one time or thrust. Keep one column of each.")
    return [columns[0] for columns in matches]


def _scale(name: str, unit: str) -> float:
    found = _UNIT.search(name)
    return unit_factor(name, found[1] or found[2], unit) if found else 1.0


def _numbers(line: Line, columns: list[int], width: int) -> list[float]:
    cells = [line.cells[c].replace("\N{MINUS SIGN}", "-") for c in columns if c < len(line.cells)]
    if any(re.search(r"\d,\d", cell) for cell in cells):
        raise line.error("has a comma in a number. Use a point.")
    if len(line.cells) > width or len(cells) < 2 or not all(map(NUMBER.fullmatch, cells)):
        raise line.error("is not a time and a thrust. Give two numbers, with points for decimals.")
    return [float(cell) for cell in cells]
