"""Components that choose a `shape`, and have optional fields for the sizes of every shape."""

from collections.abc import Iterator, Mapping
from typing import Any

from vmsim.errors import Problem


def size_problems(
    part: Any, sizes: Mapping[str, tuple[str, ...]], for_a_mesh: str
) -> Iterator[Problem]:
    """`sizes` has the fields that each shape needs; `for_a_mesh` says in words what a mesh does."""
    wanted = sizes[part.shape]
    needs = for_a_mesh if part.shape == "mesh" else " and ".join(wanted)
    for key in dict.fromkeys(key for keys in sizes.values() for key in keys):
        if key in wanted and getattr(part, key) is None:
            fault, remedy = "is missing", "Add it"
        elif key not in wanted and getattr(part, key) is not None:
            fault, remedy = "does not apply", "Remove it"
        else:
            continue
        takes = f'shape = "{part.shape}" takes {needs}'
        yield Problem(key, f"{fault}: {takes}. {remedy}, or choose another shape.")
