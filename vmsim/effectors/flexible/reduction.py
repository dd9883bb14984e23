"""From a finite-element model to a few points of equal mass that move as it does.

A floating body's kinetic energy depends on its mesh only through the mass-weighted products of 1,
the three coordinates, and the three components of each mode. Any points that have the same products
are the same body, at any spin and any deformation, and 4 + 3 modes of them are enough.
"""

from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sparse

from vmsim import limits
from vmsim.effectors.flexible.finite_elements import Mesh, lowest_modes, read_indices, read_mesh
from vmsim.errors import InputError, Problem
from vmsim.parameters.specs import Setting, read_argument

_MOST_SHOWN = 40


def reduce(
    mass_matrix: Any,
    stiffness_matrix: Any,
    nodes: Any,
    fixed_nodes: Any,
    modes: Any,
    tip_node: Any,
    shown_nodes: Any,
) -> dict[str, Any]:
    """The fields of a `ModalBody`."""
    modes = read_argument("modes", modes, Setting(at_least=1, at_most=limits.MODES, whole=True))
    mesh = read_mesh(mass_matrix, stiffness_matrix, nodes)
    fixed = read_indices("fixed_nodes", fixed_nodes, len(mesh.nodes))
    shown = _shown(mesh.nodes, fixed, tip_node, shown_nodes)
    rigid = mesh.rigid_motions()
    inertia = rigid.T @ (mesh.mass @ rigid)
    mass = inertia[0, 0]
    if not np.allclose(inertia[:3, :3], mass * np.eye(3), rtol=0, atol=1e-4 * mass):
        masses = ", ".join(f"{value:g}" for value in np.diag(inertia)[:3])
        reason = f"has the masses {masses} kg along x, y and z. List its rows node by node."
        raise InputError(Problem("mass_matrix", reason))
    squares, columns = lowest_modes(mesh, fixed, modes)
    columns = columns * np.sqrt(mass)
    by_node = columns.reshape(len(mesh.nodes), mesh.size, -1)
    points, shapes = _equal_masses(_products(mesh, by_node))
    points = _with_inertia(points, inertia / mass)
    shapes = _with_coupling(points, shapes, rigid.T @ (mesh.mass @ columns) / mass)
    return {
        "mass": mass,
        "stiffness": mass * squares,
        "points": points,
        "shapes": shapes,
        "shown_nodes": mesh.nodes[shown],
        "shown_shapes": by_node[shown, :3],
        "tip_shapes": by_node[shown[-1], 3:] if mesh.size == 6 else None,
    }


def _shown(nodes: np.ndarray, fixed: np.ndarray, tip_node: Any, shown: Any) -> np.ndarray:
    tip = np.linalg.norm(nodes - nodes[fixed].mean(0), axis=1).argmax()
    if tip_node is not None:
        tip, *more = read_indices("tip_node", tip_node, len(nodes))
        if more:
            raise InputError(Problem("tip_node", "names several nodes. Give one.", tip_node))
    if shown is None:
        shown = np.linspace(0, len(nodes) - 1, min(len(nodes), _MOST_SHOWN)).round()
    shown = read_indices("shown_nodes", shown, len(nodes))
    return np.append(shown[shown != tip], tip)


def _products(mesh: Mesh, modes: np.ndarray) -> np.ndarray:
    """The products over the mass: exact for solid elements and for point masses, else lumped."""
    count, scalar = len(mesh.nodes), mesh.mass[:: mesh.size, :: mesh.size]
    isotropic = sparse.kron(scalar, np.diag(np.arange(mesh.size) < 3).astype(float))
    places, shifts = mesh.nodes, modes[:, :3]
    if abs(mesh.mass - isotropic).max() > 1e-5 * scalar.max():
        # Each node becomes six points around it that have its own share of the inertia.
        own = mesh.mass.diagonal().reshape(count, -1)
        masses = own[:, :3].mean(1) * scalar.sum() / own[:, :3].mean(1).sum()
        arms, turns = np.zeros((count, 6, 3)), np.zeros_like(shifts)
        if mesh.size == 6:
            squares = (own[:, 3:].sum(1, keepdims=True) / 2 - own[:, 3:]).clip(min=0)
            lengths = np.sqrt(3 * squares / np.where(masses > 0, masses, np.inf)[:, None])
            arms, turns = lengths[:, None] * np.r_[np.eye(3), -np.eye(3)], modes[:, 3:]
        places = (places[:, None] + arms).reshape(-1, 3)
        shifts = shifts[:, None] + np.cross(turns[:, None], arms[..., None], axis=2)
        scalar = sparse.diags_array(np.repeat(masses, 6))
    functions = np.c_[np.ones(len(places)), places, shifts.reshape(len(places), -1)]
    return functions.T @ (scalar @ functions) / scalar.sum()


def _equal_masses(products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    means, count = products[0, 1:], len(products)
    # The columns of Helmert's matrix are orthonormal and each sums to zero.
    spread = scipy.linalg.helmert(count).T * np.sqrt(count)
    values = means + spread @ _root(products[1:, 1:] - np.outer(means, means))
    return values[:, :3], values[:, 3:].reshape(count, 3, -1)


def _with_inertia(points: np.ndarray, inertia: np.ndarray) -> np.ndarray:
    """Move and stretch the points to the exact center and inertia, which lumping changed."""
    center = inertia[[5, 3, 4], [1, 2, 0]]
    wanted = np.trace(inertia[3:, 3:]) / 2 * np.eye(3) - inertia[3:, 3:] - np.outer(center, center)
    # The nearest orthonormal columns that sum to zero, which exist for a line or a sheet too.
    basis = scipy.linalg.helmert(len(points)).T
    left, _, right = np.linalg.svd(basis.T @ points, full_matrices=False)
    return center + np.sqrt(len(points)) * basis @ left @ right @ _root(wanted)


def _with_coupling(points: np.ndarray, shapes: np.ndarray, momenta: np.ndarray) -> np.ndarray:
    """The same for each mode's momentum and angular momentum, and for the modal masses."""
    rigid = Mesh(sparse.eye_array(points.size), None, points).rigid_motions() / np.sqrt(len(points))
    columns, inverse = (
        shapes.reshape(points.size, -1) / np.sqrt(len(points)),
        np.linalg.pinv(rigid, 1e-7),
    )
    carried, elastic = inverse.T @ momenta, columns - rigid @ (inverse @ columns)
    left, _, right = np.linalg.svd(elastic, full_matrices=False)
    elastic = left @ right @ _root(np.eye(columns.shape[1]) - carried.T @ carried)
    return (carried + elastic).reshape(shapes.shape) * np.sqrt(len(points))


def _root(matrix: np.ndarray) -> np.ndarray:
    """Of a symmetric matrix that is positive but for rounding."""
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.sqrt(np.where(values > 1e-14 * values.max(), values, 0)) @ vectors.T
