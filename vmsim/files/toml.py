"""TOML text that states its format."""

import re
import tomllib
from collections.abc import Iterable
from typing import Any

from vmsim import limits
from vmsim.errors import InputError, Problem

# Each end is optional, so that a string without one is not scanned again and again.
_STRING_OR_COMMENT = re.compile(
    r'"""(?:[^"\\]|\\.?|"(?!""))*+"{0,5}|' r"'''(?:[^']|'(?!''))*+'{0,5}|"
    r'"(?:[^"\\\n]|\\.)*+"?|' r"'[^'\n]*+'?|#[^\n]*+",
    re.DOTALL,
)  # fmt: skip
_LONG_KEY = re.compile(rf"(?:\.[ \t]*+[\w-]++[ \t]*+){{{limits.NESTING}}}")
# What a line that does not parse may hold outside its strings, and the remedy.
_CAUSES = {
    r"[\u2018\u2019\u201c-\u201e]": 'It has curly quotes. Use "plain ones".',
    r"[\xa0\u2000-\u200b\u202f\u3000]": "It has a no-break or another special space. Retype it.",
    "\N{MINUS SIGN}|\N{EN DASH}": "It has a dash in place of a minus. Type a plain hyphen.",
    r"=\s*[-+]?\d+,\d": "It has a comma, which could mark decimals or thousands. Use a point for "
    "decimals and nothing for thousands.",
    r"[=\[,\s][-+]?\.\d|\d\.(?![\w.])": "A number needs a digit on each side of its point.",
    r"=.*\d\s+[^\W\d]": 'A number with a unit goes in quotes, as in "2.5 km".',
    r"=\s*(?:True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
}
_OTHERWISE = 'Give each key once, use a point for decimals, and put text in "plain quotes".'


def parse_toml(text: str, version: int) -> dict[str, Any]:
    _check_nesting(text)
    tables = respelled(_parse(text), ["format"])
    _check_format(tables, version)
    return tables


def parse_value(text: str) -> Any:
    """What stands to the right of a key's equals sign."""
    _check_nesting(text)
    return _parse("value = " + text.replace("\n", " "))["value"]


def respelled(table: dict[str, Any], known: Iterable[str]) -> dict[str, Any]:
    """A table with the known keys in their own letter case, unless that would join two."""
    spellings, result = {key.lower(): key for key in known}, {}
    for key, value in table.items():
        usual = spellings.get(key.lower(), key)
        result[key if usual in table or usual in result else usual] = value
    return result


def _check_nesting(text: str) -> None:
    """Before parsing, since tomllib's memory grows with the square of a dotted key's length."""
    bare, depth = _STRING_OR_COMMENT.sub("s", text), 0
    for bracket in re.sub(r"[^\[\]{}]+", "", bare):
        depth = depth + 1 if bracket in "[{" else max(depth - 1, 0)
        if depth > limits.NESTING:
            break
    if depth > limits.NESTING or _LONG_KEY.search(bare):
        reason = f"nests lists, tables or keys more than {limits.NESTING} deep. Check its brackets."
        raise InputError(Problem("The file", reason))


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except ValueError as error:
        number = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1] if number else text.rpartition("\n")[2]
        line = line.strip(" \t")[:200]
        quoted = f" The line reads: {line[:80]}\n" if line else " "
        reason = f"This is not valid TOML: {error}.{quoted}{_remedy(line)}"
        raise InputError(Problem("", reason)) from None


def _remedy(line: str) -> str:
    if re.search(r'"[^"]*\\', line):
        return "In double quotes a backslash is an escape. Write a file's name with / instead."
    bare = _STRING_OR_COMMENT.sub("s", line)
    return next((remedy for sign, remedy in _CAUSES.items() if re.search(sign, bare)), _OTHERWISE)


def _check_format(tables: dict[str, Any], version: int) -> None:
    if "format" not in tables:
        raise InputError(
            Problem("format", f"is missing. Put format = {version} on the first line.")
        )
    if tables["format"] not in (version, str(version)) or isinstance(tables["format"], bool):
        reason = f"is not one that this vmsim reads. Write format = {version}, or upgrade vmsim."
        raise InputError(Problem("format", reason, tables["format"]))
