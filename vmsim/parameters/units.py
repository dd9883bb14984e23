"""Text such as "100 lbf" to a plain SI number. pint only parses; it never reaches the dynamics."""

import functools
import re
from typing import Any

from vmsim import limits

_NUMBER = r"[-+]?(?:(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?\b)"
_QUANTITY = re.compile(rf"\s*({_NUMBER})\s*(.*?)\s*", re.IGNORECASE | re.DOTALL)
QUANTITY_START = r"^\s*[-+\u2212]?([0-9.]|[iI][nN][fF])"
_POWER = re.compile(r"(?:\^|\*\*)\s*-?\d(?![\d.]|\s*(?:\^|\*\*))")
_SUPERSCRIPT, _PLAIN = re.compile("⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]+"), str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_HIGHEST_POWER = 12
_UNIT_NAMES = re.compile(r"(?:1\s*/)?(?:[^\W\d]|[\s*/·⋅°%()])*")
# What engineers write, where pint knows no such unit or means another by it.
_SPELLINGS = {
    "Nm": "(N*m)",
    "Nms": "(N*m*s)",
    "Ns": "(N*s)",
    "kgm": "kg*m",
    "Kg": "kg",
    "lbm": "lb",
    "AU": "au",
    "RPM": "rpm",
    "rev": "turn",
}
_AMBIGUOUS = {
    **dict.fromkeys(("mt", "ton", "tons"), "t for 1,000 kg, or short_ton"),
    "nm": "nmi for nautical miles, or nanometer",
    "cps": "rad/s, deg/s or rpm",
}
_DERIVED = {"kg m/s^2": "N", "kg m^2/s^2": "N m"}


class BadValueError(Exception):
    """Why a value is refused. The caller adds the place and the value."""


def to_si(text: str, unit: str) -> float:
    """The value of `text` in `unit`, which is an SI unit, or empty for a pure number."""
    number, given = _split(text, f'"2.5 {unit}"' if unit else "2.5")
    return number * (_factor(given, unit) if given else 1.0)


def si_unit(text: str) -> str | None:
    """The SI unit of text such as "3 deg/s", spelled the same for all of its kind; None if bare."""
    if not (given := _split(text, '"2.5 km"')[1]):
        return None
    base = _quantity(given, "Use one such as km, m/s or deg.").to_base_units().units
    name = f"{base:~C}".replace("**", "^").replace("*", " ")
    return _DERIVED.get(name, name)


def _split(text: str, example: str) -> tuple[float, str]:
    if len(text) > limits.QUANTITY_CHARACTERS:
        raise BadValueError(f"is too long for a number with a unit. Write it like {example}.")
    if "," in text:
        raise BadValueError(
            "has a comma, which could mark decimals or thousands. "
            f"Use a point for decimals and nothing for thousands, as in {example}."
        )
    text = _SUPERSCRIPT.sub(lambda power: f"^{power[0].translate(_PLAIN)}", text)
    match = _QUANTITY.fullmatch(text.replace("\N{MINUS SIGN}", "-"))
    given = re.sub(r"(?<=[^\W\d])[-.](?=[^\W\d])", " ", match[2]) if match else ""  # "kg-m^2"
    # pint would evaluate arithmetic in the unit, and so read "1 500 kg" as 500 kg.
    if not match or not _UNIT_NAMES.fullmatch(_POWER.sub("", given)):
        raise BadValueError(f"is not a number with a unit. Write it like {example}.")
    return float(match[1]), re.sub(r"[A-Za-z]+", _spell_out, given)


def _spell_out(name: re.Match[str]) -> str:
    if name[0] in _AMBIGUOUS:
        raise BadValueError(
            f'has the unit "{name[0]}", which is ambiguous. Use {_AMBIGUOUS[name[0]]}.'
        )
    return _SPELLINGS.get(name[0], name[0])


@functools.cache
def _factor(given: str, wanted: str) -> float:
    registry = _registry()
    remedy = f"Use {wanted} or a unit that converts to it." if wanted else "Give a plain SI number."
    quantity, target = _quantity(given, remedy), registry.Quantity(1.0, wanted)
    if not quantity.is_compatible_with(target) or (_is_angular(quantity) and "rad" not in wanted):
        raise BadValueError(f"is in {quantity.units}, which is the wrong kind of unit. {remedy}")
    if "rad" in wanted and "hertz" in str(quantity.units):
        raise BadValueError(
            "is in hertz, which could mean turns or radians per second. Use rad/s, deg/s or rpm."
        )
    if registry.Quantity(0.0, quantity.units).to(target.units).magnitude:
        raise BadValueError(
            f"is in {quantity.units}, whose zero is not that of {wanted}. Use {wanted}."
        )
    return float(quantity.to(target.units).magnitude)


def _quantity(given: str, remedy: str) -> Any:
    try:
        quantity = _registry().Quantity(1.0, re.sub(r"^/", "1/", given.replace("⋅", "*")))
    except Exception:  # pint's parser raises half a dozen unrelated types.
        raise BadValueError(f'has the unknown unit "{given}". {remedy}') from None
    # Brackets can pile up powers, and pint would work out a factor such as 60^(9^9) in full.
    if any(abs(power) > _HIGHEST_POWER for _, power in quantity.unit_items()):
        raise BadValueError(f"has a unit with a power above {_HIGHEST_POWER}. {remedy}")
    return quantity


def _is_angular(quantity: Any) -> bool:
    return "radian" in str(quantity.to_root_units().units)


@functools.cache
def _registry() -> Any:
    import pint  # Half a second that files with plain numbers need not pay.

    return pint.UnitRegistry()
