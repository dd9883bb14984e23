"""A user's finite-element model, checked, and its lowest modes."""

import os
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sparse
from scipy.sparse.linalg import eigsh, splu

from vmsim.errors import InputError, Problem
from vmsim.parameters.specs import Number, read_argument

_LARGEST_DENSE = 600
_SPARE_MODES = 5
# Relative: the rounding of an entry, that of a mode's stiffness, and the gap between two modes'.
_ROUNDING, _LARGEST_ERROR, _SAME_FREQUENCY = 1e-5, 0.01, 1e-3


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
    mass = _read_matrix("mass_matrix", mass_matrix, len(nodes))
    mesh = Mesh(mass, _read_matrix("stiffness_matrix", stiffness_matrix, len(nodes)), nodes)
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
    if isinstance(value, range | set):
        value = sorted(value)
    elif getattr(value, "dtype", None) == np.bool_ and np.shape(value) == (count,):
        value = np.flatnonzero(value)
    indices = np.ravel(read_argument(place, value, Number(shape=None)))
    if not len(indices) or (indices % 1).any() or indices.min() < 0 or indices.max() >= count:
        reason = f"does not name nodes. Give whole numbers from 0 to {count - 1}."
        raise InputError(Problem(place, reason, value))
    return indices.astype(int)


def lowest_modes(mesh: Mesh, fixed: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Their frequencies squared, and their shapes as columns of unit modal mass.

    Modes of one frequency stay together, since which of them comes first is chance.
    """
    free = np.flatnonzero(np.repeat(~np.isin(np.arange(len(mesh.nodes)), fixed), mesh.size))
    mass, stiffness = (matrix[free][:, free] for matrix in (mesh.mass, mesh.stiffness))
    if len(free) and not _is_positive(stiffness):
        reason = (
            "is not positive with the fixed nodes held. Check its signs and digits, that it has "
            "stiffness in every coordinate, and that fixed_nodes keep every part from moving and "
            "turning."
        )
        raise InputError(Problem("stiffness_matrix", reason))
    flexibilities, vectors = _most_flexible(mass, stiffness, count + _SPARE_MODES)
    if count > (most := np.count_nonzero(flexibilities > 1e-13 * flexibilities[:1])):
        reason = f"is more than the {most} free motions that have mass. Ask for fewer."
        raise InputError(Problem("modes", reason, count))
    count = int((flexibilities > flexibilities[count - 1] * (1 - _SAME_FREQUENCY)).sum())
    vectors = vectors[:, :count] / np.sqrt((vectors * (mass @ vectors)).sum(0)[:count])
    shapes = np.zeros((mesh.mass.shape[0], count))
    shapes[free] = vectors * np.sign(vectors[np.abs(vectors).argmax(0), np.arange(count)])
    _check_digits(mesh, squares := 1 / flexibilities[:count], shapes)
    return squares, shapes


def _most_flexible(mass: Any, stiffness: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
    """One over the frequencies squared, in falling order, which a singular mass leaves finite."""
    if (size := mass.shape[0]) <= max(_LARGEST_DENSE, 3 * count):
        values, vectors = scipy.linalg.eigh(mass.toarray(), stiffness.toarray())
    else:
        values, vectors = eigsh(mass, count, stiffness, which="LA", v0=np.cos(np.arange(size)))
    order = np.argsort(-values)[:count]
    return values[order], vectors[:, order]


def _check_digits(mesh: Mesh, squares: np.ndarray, shapes: np.ndarray) -> None:
    """Rounding ties each node to the ground by a spring, which a fine mesh cannot afford."""
    translations = mesh.rigid_motions()[:, :3]
    springs = (translations * (mesh.stiffness @ translations)).sum(1, keepdims=True)
    energies = springs * shapes**2
    errors = (np.abs(energies.sum(0)) + np.linalg.norm(energies, axis=0)) / squares
    if errors.max() > _LARGEST_ERROR:
        reason = (
            f"has too few digits: its rounding changes the stiffness of mode {errors.argmax()} by "
            f"about {errors.max():.0%}. Export it with 16 digits."
        )
        raise InputError(Problem("stiffness_matrix", reason))


def _read_matrix(place: str, value: Any, nodes: int) -> Any:
    if isinstance(value, str | os.PathLike):
        reason = "is a file's name. Give an array, as from scipy.io.mmread, or use a scenario file."
        raise InputError(Problem(place, reason, str(value)))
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
