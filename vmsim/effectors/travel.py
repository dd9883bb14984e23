"""The ends of a joint's travel. The scenario's model of contact enforces them."""

from collections.abc import Iterator
from typing import Any

from vmsim.errors import Problem
from vmsim.parameters import fields


def bound(unit: str) -> Any:
    return fields.number(unit, "Unlimited if left out", default=None)


def restitution() -> Any:
    return fields.number("", "At its limits; 0 if left out", default=None, at_least=0, at_most=1)


def stiffness(unit: str) -> Any:
    meaning = "Of its limits in soft contact; set by `contact.frequency` if left out"
    return fields.number(unit, meaning, default=None, above=0)


def limit_problems(joint: Any) -> Iterator[Problem]:
    name, (low, high) = joint.names[0], joint.bounds()
    if not joint.is_limited:
        for key in ("limit_restitution", "limit_stiffness"):
            if (value := getattr(joint, key, None)) is not None:
                yield Problem(key, f"has no limit to act at. Give min_{name} or max_{name}.", value)
    elif any(getattr(joint, key, None) is not None for key in ("motion", "acceleration")):
        key = f"max_{name}" if getattr(joint, f"min_{name}") is None else f"min_{name}"
        yield Problem(key, "cannot stop a motion that is prescribed. Remove one of the two.")
    elif low >= high:
        yield Problem(f"max_{name}", f"leaves no travel. Put it above min_{name}, {low:g}.", high)
    elif not low <= (start := joint.given(name)) <= high:
        yield Problem(name, f"is outside the limits. Start from {low:g} to {high:g}.", start)
