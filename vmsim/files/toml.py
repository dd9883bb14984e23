"""TOML text that states its format."""

import re
import tomllib
from typing import Any

from vmsim.errors import InputError, Problem


def parse_toml(text: str, version: int) -> dict[str, Any]:
    tables = _parse(text)
    _check_format(tables, version)
    return tables


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        number = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1].strip()[:80] if number else ""
        quoted = f" The line reads: {line}\n" if line else " "
        remedy = 'Give each key once, use a point for decimals, and put text in "plain quotes".'
        raise InputError(Problem("", f"This is not valid TOML: {error}.{quoted}{remedy}")) from None


def _check_format(tables: dict[str, Any], version: int) -> None:
    if "format" not in tables:
        raise InputError(
            Problem("format", f"is missing. Put format = {version} on the first line.")
        )
    if tables["format"] != version or isinstance(tables["format"], bool):
        reason = f"is not one that this vmsim reads. Write format = {version}, or upgrade vmsim."
        raise InputError(Problem("format", reason, tables["format"]))
