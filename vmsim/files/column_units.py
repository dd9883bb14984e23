"""The units that a table's header or title gives its columns."""

import re
import unicodedata

from vmsim.errors import InputError
from vmsim.files.lines import Line
from vmsim.parameters.specs import Number, read_argument

_BRACKETED = re.compile(r"[(\[]([^\[\]]{0,60})[)\]]$")
# Units as a header in one letter case has them. "mN" and "MN" are both in use, and so stay.
_UNITS = {
    **{unit.lower(): unit for unit in ("s", "ms", "N", "kN", "lbf", "kgf")},
    "sec": "s",
    "dps": "deg/s",
    "-": "",
}
# "in" and "m" are units only where they cannot be words of a title, and after a number, as in
# "a 30 mm tube", a unit is that number's.
_LENGTH = re.compile(
    r"(?<![a-z\d])(?<!\d[ -])(?:[muμck]m|(?:milli|centi|micro)?met(?:er|re)s?|ft|feet|inch(?:es)?"
    r"|(?<=[(\[/_,;\t])(?:in|m)|(?<=\b[xyz] )(?:in|m)(?=\s*(?:[,;\t]|$)))(?![a-z])",
    re.IGNORECASE,
)


def name_and_unit(header: str) -> tuple[str, str | None]:
    """The parts of a column's name such as "gyro (deg/s)" or "gyro [deg/s]"."""
    text = unicodedata.normalize("NFKC", header.replace("²", "^2")).strip()
    found = _BRACKETED.search(text)
    if not found or not (name := text[: found.start()].rstrip(" \t_")) or found[1].isdigit():
        return header.strip(), None
    return name, found[1].strip() or None


def unit_factor(name: str, given: str, unit: str) -> float:
    """What turns the column `name`, in the unit `given`, into the SI `unit`."""
    given = _UNITS.get(given.strip().lower(), given.strip())
    if unit == "m/s^2" and given.lower() == "g":
        given = "standard_gravity"
    try:
        return read_argument(f"The unit of {name}", f"1 {given}", Number(unit=unit))
    except InputError:
        if not given.isupper() or given.lower() in _UNITS:
            raise
        return unit_factor(name, given.lower(), unit)


def length_unit(heading: list[Line]) -> float:
    """In meters, from any mention of one above the numbers."""
    words = {m.lower(): line for line in heading for m in _LENGTH.findall(line.text)}
    factors = {unit_factor("the table", word.replace("etre", "eter"), "m") for word in words}
    if len(factors) > 1:
        raise [*words.values()][-1].error(f"names several units ({', '.join(words)}). Use one.")
    return factors.pop() if factors else 1.0
