"""A user's finite-element model, checked, and its lowest modes."""

from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sparse
from scipy.sparse.linalg import eigsh, splu

from vmsim.errors import InputError, Problem
from vmsim.parameters.specs import Number, read_argument

_LARGEST_DENSE = 600
# Relative. Matrices are often printed with six digits.
_ROUNDING = 1e-5


class Mesh(NamedTuple):
    mass: Any
    stiffness: Any
    nodes: np.ndarray

    @property
    def size(self) -> int:
        """The coordinates of a node."""
        return self.mass.shape[0] // len(self.nodes)

    def rigid_motions(self) -> np.ndarray:
        """Three translations and three rotations about the origin, as columns."""
        motions = np.tile(np.eye(6), (len(self.nodes), 1, 1))
        motions[:, :3, 3:] = np.cross(self.nodes[:, None], np.eye(3))
        return motions[:, : self.size].reshape(-1, 6)


def read_mesh(mass_matrix: Any, stiffness_matrix: Any, nodes: Any) -> Mesh:
    nodes = read_argument("nodes", nodes, Number(unit="m", shape=None))
    if nodes.ndim != 2 or nodes.shape[1] != 3 or len(nodes) < 2:
        reason = (
            f"has the shape {nodes.shape}. Give a row of x, y, z for each of two nodes or more."
        )
        raise InputError(Problem("nodes", reason))
    matrices = {"mass_matrix": mass_matrix, "stiffness_matrix": stiffness_matrix}
    mesh = Mesh(*(_read_matrix(*pair, len(nodes)) for pair in matrices.items()), nodes)
    if mesh.mass.shape != mesh.stiffness.shape:
        sizes = mesh.stiffness.shape[0], mesh.mass.shape[0]
        reason = "has {} rows, but mass_matrix has {}. Export both from one model.".format(*sizes)
        raise InputError(Problem("stiffness_matrix", reason))
    diagonal = mesh.mass.diagonal()
    slack = sparse.diags_array(_ROUNDING * np.abs(diagonal) + 1e-14 * np.abs(diagonal).max())
    if not _is_positive(mesh.mass + slack):
        reason = "is not positive: some motion would have negative energy. Check its signs."
        raise InputError(Problem("mass_matrix", reason))
    rigid = mesh._replace(nodes=nodes - nodes.mean(0)).rigid_motions()
    forces, scale = np.abs(mesh.stiffness @ rigid), abs(mesh.stiffness) @ np.abs(rigid)
    if (forces.max(0) > 10 * _ROUNDING * scale.max(0)).any():
        reason = (
            "resists moving the nodes as a rigid body. Export it without supports, with its rows "
            "node by node as x, y, z and any rotations, and with the nodes in meters."
        )
        raise InputError(Problem("stiffness_matrix", reason))
    return mesh


def read_indices(place: str, value: Any, count: int) -> np.ndarray:
    indices = np.ravel(read_argument(place, value, Number(shape=None)))
    if not len(indices) or (indices % 1).any() or indices.min() < 0 or indices.max() >= count:
        reason = f"does not name nodes. Give whole numbers from 0 to {count - 1}."
        raise InputError(Problem(place, reason, value))
    return indices.astype(int)


def lowest_modes(mesh: Mesh, fixed: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Their frequencies squared, and their shapes as columns of unit modal mass."""
    free = np.flatnonzero(np.repeat(~np.isin(np.arange(len(mesh.nodes)), fixed), mesh.size))
    mass, stiffness = (matrix[free][:, free] for matrix in (mesh.mass, mesh.stiffness))
    if count > (most := np.count_nonzero(mass.diagonal())):
        reason = f"is more than the {most} free coordinates that have mass. Ask for fewer."
        raise InputError(Problem("modes", reason, count))
    if not _is_positive(stiffness):
        reason = (
            "is not positive with the fixed nodes held. Check its signs, that it has stiffness in "
            "every coordinate, and that fixed_nodes keep every part from moving and turning."
        )
        raise InputError(Problem("stiffness_matrix", reason))
    if len(free) <= max(_LARGEST_DENSE, 3 * count):
        vectors = scipy.linalg.eigh(mass.toarray(), stiffness.toarray())[1][:, -count:]
    else:
        vectors = eigsh(stiffness, count, mass, sigma=0, v0=np.cos(np.arange(len(free))))[1]
    vectors = vectors / np.sqrt((vectors * (mass @ vectors)).sum(0))
    vectors *= np.sign(vectors[np.abs(vectors).argmax(0), np.arange(count)])
    squares = (vectors * (stiffness @ vectors)).sum(0)
    shapes = np.zeros((mesh.mass.shape[0], count))
    shapes[free] = vectors
    return np.sort(squares), shapes[:, squares.argsort()]


def _read_matrix(place: str, value: Any, nodes: int) -> Any:
    if not sparse.issparse(value):
        value = read_argument(place, value, Number(shape=None))
    if value.shape not in ((3 * nodes, 3 * nodes), (6 * nodes, 6 * nodes)):
        reason = (
            f"has the shape {value.shape}. For {nodes} nodes it must be square, with {3 * nodes} "
            f"rows or {6 * nodes}. Keep the rows of the fixed nodes in it."
        )
        raise InputError(Problem(place, reason))
    if (
        np.iscomplexobj(value)
        or not np.isfinite((matrix := sparse.csc_array(value, dtype=float)).data).all()
    ):
        raise InputError(Problem(place, "has an entry that is not a finite, real number. Fix it."))
    gaps, sizes = (matrix - matrix.T).tocoo(), np.sqrt(np.abs(matrix.diagonal()))
    excess = np.abs(gaps.data) - _ROUNDING * sizes[gaps.row] * sizes[gaps.col]
    if (excess > 0).any():
        i, j = gaps.row[excess.argmax()], gaps.col[excess.argmax()]
        reason = (
            f"is not symmetric: [{i}, {j}] = {matrix[i, j]:g}, but [{j}, {i}] = {matrix[j, i]:g}. "
            "Give both triangles, or mark a Matrix Market file as symmetric."
        )
        raise InputError(Problem(place, reason))
    return (matrix + matrix.T) / 2


def _is_positive(matrix: Any) -> bool:
    """By Sylvester's law, pivots taken from the diagonal have the signs of the eigenvalues."""
    if matrix.diagonal().min() <= 0:
        return False
    scale = sparse.diags_array(matrix.diagonal() ** -0.5)
    try:
        factors = splu(
            (scale @ matrix @ scale).tocsc(), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True}
        )
    except RuntimeError:
        return False
    return (factors.perm_r == factors.perm_c).all() and factors.U.diagonal().min() > 1e-12
