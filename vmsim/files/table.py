"""Text tables of numbers: measurements, thrust curves, matrices, nodes and heights."""

import itertools
import math
import re
import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from vmsim.errors import InputError, Problem
from vmsim.files.column_units import name_and_unit
from vmsim.files.lines import Line, is_number, lines_of, to_float
from vmsim.files.text import Name, locate, read_text

_GAPS = {"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "\N{EM DASH}"}
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_STARTS_DATA = re.compile(r'[-+.\s",;|]*+\d')
_CLOCK = re.compile(r"\d:\d\d|\d[-/.]\d\d?[-/.]\d")


class Table(NamedTuple):
    """Cells are read only on request, so that a column that is not used may hold anything."""

    names: list[str]
    """With any unit, as in "gyro (deg/s)"; empty ones if there is no header."""
    rows: list[Line]
    heading: list[Line]
    """All that stands above the rows."""

    def numbers(self, columns: Sequence[int], gaps: bool = True) -> list[np.ndarray]:
        """Each of these columns, with NaN in its gaps if it may have any."""
        self._check_commas(columns)
        return [np.array([self._number(row, c, gaps) for row in self.rows]) for c in columns]

    def grid(self, columns: Sequence[int] | None = None) -> np.ndarray:
        """These columns or all, side by side and without a gap."""
        return np.stack(self.numbers(columns or range(len(self.names)), gaps=False), 1)

    def is_text(self, column: int) -> bool:
        """Whether it holds remarks and no number."""
        cells = {row.cells[column].lower() for row in self.rows} - _GAPS
        return bool(cells) and all(cell[0].isalpha() and cell != "inf" for cell in cells)

    def _check_commas(self, columns: Sequence[int]) -> None:
        """Commas mark decimals if no number has a point, and one could not mark thousands."""

        def numbers_with(mark: str) -> list[tuple[Line, str]]:
            cells = ((row, row.cells[c]) for row in self.rows for c in columns)
            return [(row, cell) for row, cell in cells if mark in cell and is_number(cell)]

        if not (commas := numbers_with(",")):
            return
        (row, cell), points = commas[0], numbers_with(".")
        if points or all(_THOUSANDS.fullmatch(cell) for _, cell in commas):
            beside = f', since line {points[0][0].number} has "{points[0][1]}"' if points else ""
            raise row.error(
                f'has "{cell}", whose comma could mark decimals or thousands{beside}. '
                "Use a point for decimals and nothing for thousands."
            )

    def _number(self, row: Line, column: int, gaps: bool) -> float:
        if is_number(cell := row.cells[column]) and math.isfinite(number := to_float(cell)):
            return number
        where = f'under "{self.names[column]}"' if self.names[column] else f"in column {column + 1}"
        if cell.lower() in _GAPS:
            if gaps:
                return math.nan
            raise row.error(f"has no value {where}. This table can have no gap: fill it in.")
        remedy = (
            "Give a plain number, with a point for decimals, no marks for thousands and any unit "
            f"in the header{', leave the cell empty, or list the columns to use' * gaps}."
        )
        if _CLOCK.search(cell):
            remedy = "In place of a date or a clock, give the time since the start of the run."
        raise row.error(f'has "{cell[:40]}" {where}, which is no number. {remedy}')


def under_header(lines: list[Line], is_header: Callable[[Line], bool]) -> Table | None:
    """A title may look like a header too, so it is the last such line above the numbers."""
    header, start = None, 0
    for index, line in enumerate(line.split(line.delimiter()) for line in lines):
        if len(line.filled) > 1 and is_header(line):
            header, start = line, index + 1
        elif header and len(line.filled) > 1 and is_number(line.filled[0]):
            break
    if header is None:
        return None
    below, delimiter = [line for line in lines[start:] if not line.is_comment], header.delimiter()
    if below and all(len(line.split(delimiter).filled) < 2 for line in below[:100]):
        delimiter = below[0].delimiter()  # As numpy.savetxt leaves it, under a header of one's own.
    rows = [line.split(delimiter) for line in below]
    named = max(index for index, cell in enumerate(header.cells) if cell) + 1
    # Files that were joined repeat their header.
    source = f"the header on line {header.number}"
    rows = [_fitted(row, named, source) for row in rows if row.cells != header.cells]
    names, heading = header.cells[:named], lines[:start]
    if rows and _holds_units(rows[0]):
        heading = [*heading, rows.pop(0)]
        units = (cell.strip("()[]") for cell in heading[-1].cells)
        names = [_with_unit(*pair, header) for pair in zip(names, units, strict=True)]
    if not rows:
        raise header.error("is a header with no data below it. Add the rows.")
    return Table(names, rows, heading)


def without_header(lines: list[Line]) -> Table:
    """Rows of equally many numbers, perhaps under a title."""
    plain = [line for line in lines if not line.is_comment]
    # These decide the form, by their majority, since a title may start with a digit too.
    usual = list(itertools.islice((line for line in plain if _STARTS_DATA.match(line.text)), 100))
    delimiter = statistics.mode([line.delimiter() for line in usual] or [None])
    width = statistics.mode([len(line.split(delimiter).filled) for line in usual] or [0])
    rows = [line.split(delimiter) for line in plain]
    start = next((i for i, row in enumerate(rows) if _is_data(row, width)), None)
    if start is None:
        raise InputError(Problem("The file", "has no data. Give rows of numbers."))
    rows, first = rows[start:], rows[start]
    # A spreadsheet's empty columns on the left do not count, and nor do those on the right.
    margin = min(next((i for i, cell in enumerate(r.cells) if cell), len(r.cells)) for r in rows)
    width = max(index for index, cell in enumerate(first.cells) if cell) + 1 - margin
    rows = [Line(row.number, row.text, row.cells[margin:]) for row in rows]
    rows = [_fitted(row, width, f"line {first.number}") for row in rows]
    return Table([""] * width, rows, [line for line in lines if line.number < first.number])


def _is_data(row: Line, width: int) -> bool:
    """A title may hold a number too, but a row with a faulty cell must not pass for one."""
    if (count := sum(map(is_number, row.filled))) == 0:
        own = row.split(row.delimiter()).filled
        return bool(own) and all(map(is_number, own))
    return 2 * count > len(row.filled) or (len(row.filled) == width and 2 * count >= width - 1)


def _fitted(row: Line, width: int, source: str) -> Line:
    """Delimiters at the end of a row do not count."""
    if len(row.cells) < width or any(row.cells[width:]):
        raise row.error(
            f"does not have the {width} cells of {source}. Give each row as many, use a point for "
            "decimals, and start a remark with #."
        )
    return row if len(row.cells) == width else Line(row.number, row.text, row.cells[:width])


def _with_unit(name: str, unit: str, header: Line) -> str:
    own = name_and_unit(name)[1]
    if own and unit not in ("", "-", own):
        raise header.error(f'has "{name}", but the row below says "{unit}". Keep one unit.')
    return f"{name} ({unit})" if unit and not own else name


def _holds_units(row: Line) -> bool:
    cells = [cell.strip("()[]") for cell in row.filled]
    has_numbers = any(re.match(r"[-+]?\.?\d", c) and not re.match(r"1(/|$)", c) for c in cells)
    return not has_numbers and any(cell.isalpha() and cell.lower() not in _GAPS for cell in cells)


def read_table(path: Name, is_time: Callable[[str], bool]) -> Table:
    """The header is the line that names the time. Whatever stands above it is passed over."""
    text = read_text(locate(path))
    try:
        if table := under_header(lines_of(text), lambda line: any(map(is_time, line.filled))):
            return table
        reason = (
            'has no header with a column named "time". Add one such as "time, hub.omega.x (deg/s)",'
            ' or say which column it is, as in columns={"clock": "time"} or --column clock=time.'
        )
        raise InputError(Problem("The file", reason))
    except InputError as error:
        raise error.within(f"{path}: ") from None
