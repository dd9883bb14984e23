"""The decompositions that machine code leaves to LAPACK, through NumPy.

Their vectors' signs and order are then the ones that XLA gives, which calls the same routines.
"""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import Primitive

SYMBOL = "vmsim_lapack"


def _eig(matrix: np.ndarray) -> list[np.ndarray]:
    return [part for result in np.linalg.eig(matrix) for part in (np.real(result), np.imag(result))]


ROUTINES: dict[str, Callable[[np.ndarray], Sequence[np.ndarray]]] = {
    "eigh": lambda a: np.linalg.eigh(a)[::-1],
    "eig": _eig,
    "svd": lambda a: [np.linalg.svd(a, full_matrices=False)[k] for k in (1, 0, 2)],
    "full_svd": lambda a: [np.linalg.svd(a)[k] for k in (1, 0, 2)],
    "qr": np.linalg.qr,
    "full_qr": lambda a: np.linalg.qr(a, "complete"),
}

_lapack = Primitive(SYMBOL)
_lapack.def_abstract_eval(lambda matrix, size, **_: matrix.update(shape=(size,)))


def decompose(routine: str, matrix: Array) -> list[Array]:
    """Of one real matrix, in a trace that is to be flattened."""
    shapes = [
        result.shape for result in ROUTINES[routine](np.eye(matrix.shape[0], matrix.shape[1]))
    ]
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    numbers = _lapack.bind(matrix.astype(float), routine=routine, size=int(ends[-1]))
    pieces = zip(jnp.split(numbers, ends[:-1]), shapes, strict=True)
    return [piece.reshape(shape).astype(matrix.dtype) for piece, shape in pieces]


def eig(matrix: Array, compute_right_eigenvectors: bool, **_: Any) -> list[Array]:
    parts = decompose("eig", matrix)
    return [jax.lax.complex(*parts[k : k + 2]) for k in (0, 2)[: 1 + compute_right_eigenvectors]]


@ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 5, *[ctypes.POINTER(ctypes.c_double)] * 2)
def call(routine: int, rows: int, columns: int, size: int, lanes: int, given: Any, to: Any) -> None:
    matrices = np.ctypeslib.as_array(given, (rows, columns, lanes))
    results = np.ctypeslib.as_array(to, (size, lanes))
    results[:] = np.nan
    for lane in np.flatnonzero(np.isfinite(matrices).all((0, 1))):
        try:
            parts = list(ROUTINES.values())[routine](matrices[..., lane])
        except np.linalg.LinAlgError:
            continue
        results[:, lane] = np.concatenate([part.ravel() for part in parts])
