"""A scenario as a flat list of components, by the start of their paths."""

from collections.abc import Mapping
from typing import Any

from vmsim.parameters.frozen import Frozen
from vmsim.simulation.craft import SURROUNDINGS, Vehicle

CRAFT_TABLES = ("hub", "orbit", "initial")
SHARED_TABLES = ("gravity", *SURROUNDINGS, "ground", "contact")
TABLES = ("run", *SHARED_TABLES, *CRAFT_TABLES, "noise")
GROUPS = ("effectors", "controllers", "objects")
PAIRS = "contact.pairs."


def parts_of(scenario: Any) -> dict[str, Any]:
    parts = _own(scenario, TABLES)
    for name, part in scenario.objects.items():
        parts[name] = part
        if isinstance(part, Vehicle):
            parts |= {f"{name}.{key}": inner for key, inner in _own(part, CRAFT_TABLES).items()}
    if scenario.contact is not None:
        parts |= {PAIRS + name: pair for name, pair in scenario.contact.pairs.items()}
    return parts | {**scenario.controllers}


def from_parts(scenario: Any, parts: Mapping[str, Any]) -> dict[str, Any]:
    """The constructor's arguments for a scenario like this one, but with these parts."""
    arguments = {key: parts[key] for key in TABLES if getattr(scenario, key) is not None}
    arguments |= {key: {name: parts[name] for name in getattr(scenario, key)} for key in GROUPS}
    for name, part in arguments["objects"].items():
        if isinstance(part, Vehicle):
            tables = {key: parts.get(f"{name}.{key}") for key in CRAFT_TABLES}
            effectors = Frozen({key: parts[f"{name}.{key}"] for key in part.effectors})
            arguments["objects"][name] = part.replace_unchecked(**tables, effectors=effectors)
    if scenario.contact is not None:
        pairs = Frozen({name: parts[PAIRS + name] for name in scenario.contact.pairs})
        arguments["contact"] = parts["contact"].replace_unchecked(pairs=pairs)
    return arguments


def _own(owner: Any, tables: tuple[str, ...]) -> dict[str, Any]:
    given = {key: getattr(owner, key) for key in tables if getattr(owner, key) is not None}
    return given | {**owner.effectors}
