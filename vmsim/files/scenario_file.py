"""Scenario files: TOML whose tables are the same classes that Python users build."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from vmsim.contact.materials import Contact, MaterialPair
from vmsim.errors import InputError, Problem, suggest
from vmsim.files.atomic import write_text
from vmsim.files.text import read_text
from vmsim.files.toml import parse_toml
from vmsim.files.types import FILE_READERS, TABLES, Types, types_by_table
from vmsim.parameters.component import AbstractComponent
from vmsim.parameters.specs import Choice, Number, read_argument
from vmsim.simulation.craft import SURROUNDINGS, Vehicle
from vmsim.simulation.parts import CRAFT_TABLES, GROUPS
from vmsim.simulation.paths import own_specs
from vmsim.simulation.scenario import Scenario
from vmsim.simulation.simulate import check_ready

FORMAT = 1
_SECTIONS = ("run", "hub", "initial", "gravity", *SURROUNDINGS, "orbit", "noise", *GROUPS)
_VEHICLE_SECTIONS = (*CRAFT_TABLES, "effectors")
_NAMED = (*GROUPS, "pairs")
_TOP_LEVEL = ("format", *_SECTIONS, "links")


def load(path: str | os.PathLike[str], *, types: Types | None = None) -> Scenario:
    """Read a scenario file. `types` names your own effectors, controllers and objects."""
    text = read_text(Path(path).expanduser())
    try:
        return from_toml(text, types, Path(path).expanduser().parent)
    except InputError as error:
        raise error.within(f"{path}: ") from None


def save(scenario: Scenario, path: str | os.PathLike[str], *, types: Types | None = None) -> None:
    """Write a scenario file that `load` reads back exactly."""
    check_ready(scenario)
    write_text(path, to_toml(scenario, types))


def from_toml(text: str, types: Types | None = None, folder: Path = Path()) -> Scenario:
    """`folder` is where the names of other files start from."""
    tables, kinds = parse_toml(text, FORMAT), {**TABLES, **types_by_table(types)}
    kinds["pairs"] = MaterialPair
    problems = [
        Problem(key, f"is not a known table. {suggest(key, _TOP_LEVEL, 'Tables')}")
        for key in tables
        if key not in _TOP_LEVEL
    ]

    def read(place: str, table: Any, key: str) -> Any:
        if key == "objects" and _type_of(table) == "vehicle":
            table = table | sections(f"{place}.", {"hub": {}} | table, _VEHICLE_SECTIONS)
        if key == "contact" and isinstance(table, dict):
            pairs = sections("contact.", table, ("pairs",)).get("pairs", {})
            table = table | {"pairs": {name: pair for name, pair in pairs.items() if pair}}
        try:
            return _read_table(place, _with_files(place, table, folder), kinds[key])
        except InputError as error:
            problems.extend(error.problems)

    def sections(prefix: str, tables: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
        parts = {}
        for key in (key for key in keys if key in tables):
            place, table = prefix + key, tables[key]
            if key not in _NAMED:
                parts[key] = read(place, table, key)
            elif isinstance(table, dict):
                parts[key] = {name: read(f"{place}.{name}", t, key) for name, t in table.items()}
            else:
                problems.append(Problem(place, f"must have names. Head each with [{place}.NAME]."))
                parts[key] = {}
        return parts

    required = {"run": {}} if tables.get("objects") else {"run": {}, "hub": {}}
    parts = sections("", required | tables, _SECTIONS)
    if problems:
        raise InputError(*problems)
    return Scenario(**parts, links=tables.get("links"))


def to_toml(scenario: Scenario, types: Types | None = None) -> str:
    kinds = types_by_table(types)

    def write(place: str, part: AbstractComponent, key: str) -> dict[str, Any]:
        inner = sections(f"{place}.", part, _VEHICLE_SECTIONS) if isinstance(part, Vehicle) else {}
        inner = sections(f"{place}.", part, ("pairs",)) if isinstance(part, Contact) else inner
        return _to_table(place, part, kinds.get(key)) | inner

    def sections(prefix: str, owner: Any, keys: tuple[str, ...]) -> dict[str, Any]:
        return {
            key: {name: write(f"{prefix}{key}.{name}", one, key) for name, one in part.items()}
            if key in _NAMED
            else write(prefix + key, part, key)
            for key in keys
            if (part := getattr(owner, key))
        }

    links = {"links": scenario.links} if scenario.links else {}
    return tomli_w.dumps({"format": FORMAT, **sections("", scenario, _SECTIONS), **links})


def _type_of(table: Any) -> str:
    return str(table.get("type", "")).strip().lower() if isinstance(table, dict) else ""


def _with_files(place: str, table: Any, folder: Path) -> Any:
    """A table with the contents of the files that it names."""
    if (reader := FILE_READERS.get(_type_of(table) or place)) is None or not isinstance(
        table, dict
    ):
        return table
    try:
        return reader(table, folder)
    except InputError as error:
        raise error.within(f"{place}.") from None


def _read_table(place: str, table: Any, kind: type[AbstractComponent] | Types) -> AbstractComponent:
    if not isinstance(table, dict):
        raise InputError(Problem(place, f"is not a table. Put its keys under [{place}].", table))
    values = dict(table)
    if isinstance(kind, Mapping):
        kind = _read_type(f"{place}.type", values.pop("type", None), kind)
    specs, defaults = kind.specs(), kind.defaults()
    problems = [
        Problem(key, f"is not a known key. {suggest(key, specs, 'Keys')}", values.pop(key))
        for key in list(values)
        if key not in specs
    ]
    for key, spec in specs.items():
        if key not in values and key not in defaults:
            form = f", as {spec.form()}" if isinstance(spec, Number) else ""
            problems.append(Problem(key, f"is missing. Add it{form} ({spec.meaning.lower()})."))
    if not problems:
        return kind.build(values, place)
    try:
        kind.read_fields(values)
    except InputError as error:
        problems += error.problems
    raise InputError(*problems).within(f"{place}.")


def _read_type(place: str, name: Any, types: Types) -> type[AbstractComponent]:
    if name is None:
        raise InputError(Problem(place, f"is missing. {suggest('', types, 'Add one of')}"))
    by_lower_case = {key.lower(): kind for key, kind in types.items()}
    return by_lower_case[read_argument(place, name, Choice(options=tuple(by_lower_case)))]


def _to_table(place: str, part: AbstractComponent, types: Types | None) -> dict[str, Any]:
    table = {}
    if types is not None:
        names = [name for name, kind in types.items() if kind is type(part)]
        if not names:
            kind = type(part).__name__
            reason = f'is a {kind}, which has no name in files. Pass types={{"name": {kind}}}.'
            raise InputError(Problem(place, reason))
        table["type"] = names[0]
    for key in own_specs(part):
        if (value := getattr(part, key)) is not None:
            if np.asarray(value).dtype == object:
                remedy = "Remove it to save the rest." if callable(value) else "Use a name."
                reason = f"is a {type(value).__name__}, which a file cannot hold. {remedy}"
                raise InputError(Problem(f"{place}.{key}", reason))
            table[key] = np.asarray(value).tolist()
    return table
