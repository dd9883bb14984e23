"""Thrust curves from RASP .eng files and from tables of time and thrust."""

import os
import re
from pathlib import Path

import numpy as np

from vmsim.errors import InputError, Problem
from vmsim.files.text import read_text
from vmsim.parameters.specs import History, Number, read_argument

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"\d,\d.*[;\t]|[;\t].*\d,\d")
_UNIT = re.compile(r"[(\[]([^)\]]+)[)\]]")


def read_thrust_curve(path: str | os.PathLike[str]) -> np.ndarray:
    """Rows of time in s and thrust in N, for a thruster's `curve`.

    A table has those two columns. Its header may give other units, as in "Thrust (lbf)".
    """
    text = read_text(Path(path).expanduser())
    try:
        rows = _parse(text, is_rasp=Path(path).suffix.lower() == ".eng")
        return read_argument("The curve", rows, History(unit="N", shape=None, at_least=0))
    except InputError as error:
        raise error.within(f"{path}: ") from None


def _parse(text: str, is_rasp: bool) -> np.ndarray:
    rows, header = [], ""
    for number, whole in enumerate(text.split("\n"), 1):
        line = re.split(r"[;#]" if is_rasp else r"^\s*;|#", whole)[0].strip()
        cells = [cell for cell in re.split(r'[\s,;"]+', line) if cell]
        if not cells:
            continue
        if not rows and (not _NUMBER.fullmatch(cells[0]) or (is_rasp and len(cells) >= 7)):
            header = line
        elif _DECIMAL_COMMA.search(line) or (is_rasp and "," in line):
            raise InputError(
                Problem(f"Line {number}", "has a comma in a number. Use a point.", line)
            )
        elif len(cells) == 2 and all(map(_NUMBER.fullmatch, cells)):
            rows.append([float(cell) for cell in cells])
        else:
            second = is_rasp and len(cells) >= 7
            remedy = "Keep one motor in the file." if second else "Give two numbers on each line."
            raise InputError(
                Problem(f"Line {number}", f"is not a time and a thrust. {remedy}", line)
            )
    if not rows:
        raise InputError(Problem("The file", "has no data. Give a time and a thrust on each line."))
    return np.array(rows) * (1.0 if is_rasp else _scales(header))


def _scales(header: str) -> np.ndarray:
    names = [name for name in re.split(r"[,;\t]", header) if name.strip()]
    names = names if len(names) == 2 else re.findall(r"\w+(?:\s*[(\[][^)\]]*[)\]])?", header)
    if len(names) != 2:
        return np.ones(2)
    if re.search("thrust|force", names[0], re.IGNORECASE) and "time" in names[1].lower():
        raise InputError(Problem("The header", "has the thrust first. Swap the columns.", header))
    scales = np.ones(2)
    for column, (name, unit) in enumerate(zip(names, "sN", strict=True)):
        if given := _UNIT.search(name) or re.search(r"_(ms|kN|lbf|kgf)\W*$", name):
            scales[column] = read_argument(
                f"The unit of {name.strip()}", f"1 {given[1]}", Number(unit=unit)
            )
    return scales
