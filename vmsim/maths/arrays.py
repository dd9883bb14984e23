"""Array types with their shapes. Nothing checks them at run time."""

from collections.abc import Mapping
from typing import TypeAlias

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Bool, Float, Int

Scalar: TypeAlias = Float[Array, ""]
Flag: TypeAlias = Bool[Array, ""]
Count: TypeAlias = Int[Array, ""]
Vector: TypeAlias = Float[Array, "*batch 3"]
Matrix: TypeAlias = Float[Array, "*batch 3 3"]
Quaternion: TypeAlias = Float[Array, "*batch 4"]
Spatial: TypeAlias = Float[Array, "*batch 6"]
"""A wrench, a twist or an acceleration: the linear part, and then the angular."""
SpatialMatrix: TypeAlias = Float[Array, "*batch 6 6"]
Values: TypeAlias = dict[str, Array]
"""Arrays of any shapes, by name."""


def floats(values: Mapping[str, ArrayLike]) -> Values:
    return {name: jnp.asarray(value, float) for name, value in values.items()}
