"""A finite-element model's matrices and nodes, from NumPy, Matrix Market and text files."""

import io
import re
import unicodedata
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from vmsim.errors import InputError, Problem
from vmsim.files.table import NUMBER, Line, filled_cells, unit_factor
from vmsim.files.text import read_text

# For each key, the names that its array may have in an archive.
_ARRAYS = {
    "mass_matrix": ("mass_matrix", "mass", "m"),
    "stiffness_matrix": ("stiffness_matrix", "stiffness", "k"),
    "nodes": ("nodes", "coordinates", "points"),
}
_CHOICES = {"fixed_nodes": None, "modes": 6, "tip_node": None, "shown_nodes": None}
_LARGEST_UNPACKED = 2**31
# "in" and "m" are units only where they cannot be words of a title.
_LENGTH = re.compile(
    r"(?<![a-z])(?:[muμck]m|(?:milli|centi|micro)?met(?:er|re)s?|ft|feet|inch(?:es)?"
    r"|(?<=[(\[/_,;\t])(?:in|m)|(?<=\b[xyz] )(?:in|m)(?=\s*(?:[,;\t]|$)))(?![a-z])",
    re.IGNORECASE,
)


def with_modes(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A modal body's table with the reduced model in place of the one that it names."""
    from vmsim.effectors.flexible.reduction import reduce  # SciPy is slow to import.

    if "shapes" in table and not table.keys() & _ARRAYS.keys():
        return table
    if missing := [key for key in (*_ARRAYS, "fixed_nodes") if key not in table]:
        forms = dict.fromkeys(_ARRAYS, "the name of an .npz, .npy, .mtx or .csv file")
        forms["fixed_nodes"] = "a list of the nodes that are clamped, counted from 0"
        raise InputError(
            *(Problem(key, f"is missing. Add it, as {forms[key]}.") for key in missing)
        )
    model = {key: table.get(key, default) for key, default in (_ARRAYS | _CHOICES).items()}
    for key in (key for key in _ARRAYS if isinstance(model[key], str)):
        try:
            model[key] = read_array(folder / model[key], key)
        except InputError as error:
            raise error.within(f"{key}: ") from None
    return reduce(**model) | {key: value for key, value in table.items() if key not in model}


def read_array(path: Path, key: str) -> Any:
    if path.suffix.lower() in (".npz", ".npy"):
        return _from_numpy(path, key)
    text = read_text(path)
    try:
        if text.lstrip().lower().startswith("%%matrixmarket"):
            return _from_matrix_market(text, key)
        return _from_table(text, key)
    except InputError as error:
        raise error.within(f"{path}: ") from None


def _from_numpy(path: Path, key: str) -> Any:
    import scipy.sparse

    try:
        if not zipfile.is_zipfile(path):
            return np.array(np.load(path, "r", allow_pickle=False))
        with np.load(path, allow_pickle=False) as archive:
            if sum(entry.file_size for entry in archive.zip.infolist()) > _LARGEST_UNPACKED:
                raise InputError(Problem(str(path), "unpacks to over 2 GiB. Save it as sparse."))
            names = list(archive)
            if {"format", "shape", "data"} <= set(names):
                return scipy.sparse.load_npz(path)
            found = [name for name in names if name.lower() in _ARRAYS[key]]
            if len(found := found or names) == 1:
                return archive[found[0]]
    except InputError:
        raise
    except OSError as error:
        reason = f"cannot be read: {error.strerror or error}. Check the path."
    except (ValueError, EOFError, KeyError, zipfile.BadZipFile):
        reason = (
            "holds no plain arrays. Save dense ones with numpy.savez, and each sparse one by "
            "itself with scipy.sparse.save_npz."
        )
    else:
        reason = f'has the arrays {", ".join(names) or "of no name"}. Name exactly one "{key}".'
    raise InputError(Problem(str(path), reason))


def _from_matrix_market(text: str, key: str) -> Any:
    import scipy.io

    banner, *lines = (line.strip() for line in text.lower().split("\n") if line.strip())
    # SciPy reads "1,5" and Fortran's "1d5" as 1, without a word.
    lines = [line if line[0] == "%" else line.replace("d", "e") for line in lines]
    for line in (line for line in lines if line[0] != "%"):
        if not all(map(NUMBER.fullmatch, line.split())):
            reason = "is not numbers between spaces. Write decimals with a point."
            raise InputError(Problem("A line", reason, line))
    places = [line.split()[:2] for line in lines if line[0] != "%"][1:]
    if "coordinate" in banner and "symmetric" in banner:
        pairs = {tuple(place) for place in places}
        if twice := next((p for p in pairs if p != p[::-1] and p[::-1] in pairs), None):
            reason = (
                "is marked as symmetric, but lists both {0} {1} and {1} {0}. Mark it as general."
            )
            raise InputError(Problem("The file", reason.format(*twice)))
    clean = "\n".join([banner.replace("matrixmarket", "MatrixMarket"), *lines, ""]).encode()
    try:
        rows, _, entries, *_ = scipy.io.mminfo(io.BytesIO(clean))
        if entries > 2 * len(lines) or rows > 6 * len(lines):
            raise ValueError("It has fewer lines than its size calls for.")
        matrix: Any = scipy.io.mmread(io.BytesIO(clean))
    except (ValueError, OverflowError) as error:
        raise InputError(Problem("The file", f"is not valid Matrix Market. {error}")) from None
    return matrix.toarray() if key == "nodes" and hasattr(matrix, "toarray") else matrix


def _from_table(text: str, key: str) -> np.ndarray:
    """Rows of numbers, perhaps under a title. A header picks the nodes' x, y and z, and a unit."""
    texts = unicodedata.normalize("NFKC", text).split("\n")
    lines = [Line(i, row, filled_cells(row)) for i, row in enumerate(texts, 1)]
    rows, heading = [], []
    for line in (line for line in lines if line.cells):
        numeric = [bool(NUMBER.fullmatch(cell)) for cell in line.cells]
        is_text = sum(numeric) < len(numeric) / 2 and not re.search(r"\d,\d", line.text)
        if line.is_comment or (is_text and not rows):
            heading += [] if rows else [line]
        elif not all(numeric) or (rows and len(numeric) != len(rows[0])):
            raise line.error("is not a full row of numbers. Write decimals with a point.")
        else:
            rows.append(list(map(float, line.cells)))
    table = np.array(rows)
    if key != "nodes" or not rows:
        return table
    columns = next(filter(None, (_named_axes(line, len(rows[0])) for line in heading)), slice(None))
    return table[:, columns] * _length_unit(heading)


def _named_axes(line: Line, width: int) -> list[int]:
    """The columns of x, y and z, if this line names them."""
    found = [
        [i for i, cell in enumerate(line.cells) if axis in re.findall("[a-z]+", cell.lower())]
        for axis in "xyz"
    ]
    is_header = len(line.cells) == width and all(len(columns) == 1 for columns in found)
    return [columns[0] for columns in found] if is_header else []


def _length_unit(heading: list[Line]) -> float:
    """In meters, from any mention of one above the numbers."""
    words = {m.lower(): line for line in heading for m in _LENGTH.findall(line.text)}
    factors = {unit_factor("the nodes", word.replace("etre", "eter"), "m") for word in words}
    if len(factors) > 1:
        raise [*words.values()][-1].error(f"names several units ({', '.join(words)}). Use one.")
    return factors.pop() if factors else 1.0
