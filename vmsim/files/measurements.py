"""Measurements from a text table: a header that names the columns, then a row for each time."""

from collections.abc import Callable

from vmsim.errors import InputError, Problem
from vmsim.files.lines import lines_of
from vmsim.files.table import Table, under_header
from vmsim.files.text import Name, locate, read_text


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
