"""The covariance of the estimates, and the combinations that the data cannot determine."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from vmsim.studies.fitting.weights import across
from vmsim.studies.search.unknowns import Unknowns

# Derivatives are exact, so a true symmetry leaves a singular value near the rounding.
_NO_EFFECT, _NO_COLUMN, _NO_PART = 1e-8, 1e-13, 1e-6
# A combination with the first relative sigma cannot be told from zero at three sigma. One with the
# second is named if its parts, each of which the data would see so many sigmas clear, cancel.
_TOO_WIDE, _WIDE, _CANCELLING = 1 / 3, 0.05, 30.0
_WORTH_NAMING, _EXAMPLE_CHANGE = 0.1, 0.01


class Combination(NamedTuple):
    changes: dict[str, float]
    """In SI units: one sigma, or an example if it is `exact`."""
    exact: bool
    """Whether it has no effect at all."""


def covariance_of(
    information: np.ndarray, unknowns: Unknowns, x: np.ndarray
) -> tuple[np.ndarray, list[Combination]]:
    """What takes part in a combination without effect has infinite variance, and NaN beside it."""
    scale, lengths = unknowns.scale(x), np.linalg.norm(information, axis=0)
    rows = [information, np.zeros((len(x), len(x)))]  # So that no singular value is missing.
    for slots in unknowns.unit_vectors:  # A length of one is as good as measured.
        rows.append(np.zeros((1, len(x))))
        rows[-1][0, slots] = x[slots] * (lengths[slots].max() or 1.0)
    matrix = np.concatenate(rows)
    lengths = np.linalg.norm(matrix, axis=0)
    idle = lengths * scale <= _NO_COLUMN * (lengths * scale).max()
    lengths = np.where(idle, 1 / scale, lengths)
    _, singular, axes = np.linalg.svd(matrix / lengths * ~idle, full_matrices=False)
    seen = singular > _NO_EFFECT
    root = across(unknowns, x) @ (axes[seen] / singular[seen, None] / lengths).T
    covariance, null = root @ root.T, _sparse(axes[~seen])
    null = np.where(np.abs(null) < _NO_PART, 0, null) / (lengths * scale)
    exact, free = _EXAMPLE_CHANGE * null / np.abs(null).max(1, keepdims=True), null.any(0)

    # Only a parameter with a guess or bounds has a size to hold its sigma against.
    sized = ~free & ((unknowns.size > 0) | np.isfinite(unknowns.width))
    weak = _weak(covariance * np.outer(sized / scale, sized / scale), lengths * scale)
    found = [_named(unknowns, fractions, scale, exact=True) for fractions in exact]
    found += [_named(unknowns, fractions, scale, exact=False) for fractions in weak]
    covariance[free], covariance[:, free] = np.nan, np.nan
    covariance[free, free] = np.inf
    return covariance, found


def describe(combination: Combination, unknowns: Unknowns, x: np.ndarray) -> str:
    names, sizes = list(combination.changes), []
    for name, change in combination.changes.items():
        value, unit = (column[unknowns.names.index(name)] for column in (x, unknowns.units))
        is_relative = abs(change) < abs(value)
        sizes.append(
            f"{100 * change / value:+.3g} %" if is_relative else f"{change:+.3g} {unit}".strip()
        )
    remedy = "give it a prior, or measure something else."
    if len(names) == 1:
        why = "has no effect on it" if combination.exact else f"is uncertain by {sizes[0][1:]}"
        return f"The data cannot determine {names[0]}, which {why}. Leave it out, {remedy}"
    effect = "changes nothing" if combination.exact else "fits within one sigma"
    return (
        f"The data cannot separate {_listed(names)}: to change them by {_listed(sizes)} together "
        f"{effect}. Leave one out, {remedy}"
    )


def _weak(covariance: np.ndarray, effects: np.ndarray) -> Iterator[np.ndarray]:
    """One sigma along each wide axis. Both arguments are for changes in fractions of the scale."""
    variances, axes = np.linalg.eigh(covariance)
    for sigma, axis in zip(np.sqrt(variances.clip(0))[::-1], axes.T[::-1], strict=True):
        cancels = np.linalg.norm(sigma * axis * effects) > _CANCELLING
        if sigma > (_WIDE if cancels else _TOO_WIDE):
            parts = np.abs([axis, axis * effects * cancels])
            yield sigma * axis * (parts > _WORTH_NAMING * parts.max(1, keepdims=True)).any(0)


def _sparse(basis: np.ndarray) -> np.ndarray:
    """A basis of the same space in which unrelated combinations do not mix."""
    if not len(basis):
        return basis
    pivots = np.sort(qr(basis, mode="r", pivoting=True)[-1][: len(basis)])
    return np.linalg.solve(basis[:, pivots], basis)


def _named(
    unknowns: Unknowns, fractions: np.ndarray, scale: np.ndarray, exact: bool
) -> Combination:
    changes = fractions * scale * np.sign(fractions[np.flatnonzero(fractions)[0]])
    pairs = zip(unknowns.names, changes.tolist(), strict=True)
    return Combination({name: change for name, change in pairs if change}, exact)


def _listed(words: list[str]) -> str:
    return " and ".join([", ".join(words[:-1]), words[-1]])
