"""Quadrature rules."""

import numpy as np


def gauss(count: int) -> tuple[np.ndarray, np.ndarray]:
    """The points and weights of Gauss and Legendre's rule from 0 to 1."""
    points, weights = np.polynomial.legendre.leggauss(count)
    return (points + 1) / 2, weights / 2
