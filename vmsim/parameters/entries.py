"""The names of the numbers in an array."""

import numpy as np


def component_names(shape: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
    """The suffix of each entry of an array: x, y, z; w, x, y, z; xx to zz; or else its index."""
    letters = {(3,): "xyz", (3, 3): "xyz", (4,): "wxyz"}.get(shape)
    return {
        "".join(letters[i] for i in index) if letters else "_".join(map(str, index)): index
        for index in np.ndindex(shape)
    }


def entry_paths(path: str, shape: tuple[int, ...]) -> list[str]:
    """The path of each number in an array, in the order of `ravel`."""
    if not shape:
        return [path]
    names = component_names(shape)
    if path.endswith("]") or not all(name.isalpha() for name in names):
        return [f"{path}[{','.join(map(str, index))}]" for index in names.values()]
    return [f"{path}.{name}" for name in names]
