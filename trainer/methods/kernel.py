"""The RBF kernel, K(x, s) = exp(−γ‖x − s‖²), as matrix products."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fcwatch.arrays import Floats

Reals = NDArray[np.floating[Any]]

# exp(−50) is nothing beside a margin of 1, and anything smaller risks denormal floats, which are very slow.
LOWEST_EXPONENT = -50.0
_BLOCK_CELLS = 1 << 16  # a block of the kernel matrix stays in the processor's cache
_BLOCK_WIDTH = 256


def lift(rows: Floats, centre: Floats | float = 0.0) -> Floats:
    """[x, ‖x‖², 1] with x measured from `centre`. The functions below take rows in this form."""
    lifted = np.empty((len(rows), rows.shape[1] + 2))
    centred = np.subtract(rows, centre, out=lifted[:, :-2])
    lifted[:, -2], lifted[:, -1] = np.einsum("ij,ij->i", centred, centred), 1.0
    return lifted


def exponent_factors(vectors: Reals, gamma: float) -> Reals:
    """γ·[2s, −1, −‖s‖²], a column for each vector: a lifted row times this is the kernel's exponent."""
    factors: Reals = gamma * np.vstack([2 * vectors[:, :-2].T, -vectors[:, -1], -vectors[:, -2]])
    return factors


def exponentiate(exponents: Reals) -> Reals:
    """Turn exponents into kernel values, in place."""
    if exponents.min(initial=0.0) < LOWEST_EXPONENT:
        exponents.clip(LOWEST_EXPONENT, 1.0, out=exponents)
    return np.exp(exponents, out=exponents)


def kernel_matrix(rows: Floats, gamma: float) -> Floats:
    factors, kernel = exponent_factors(rows, gamma), np.empty((len(rows), len(rows)))
    height = 1 + _BLOCK_CELLS // len(rows)
    for top in range(0, len(rows), height):
        exponentiate(np.matmul(rows[top : top + height], factors, out=kernel[top : top + height]))
    return kernel


def kernel_sums(rows: Reals, vectors: Floats, gamma: float, weights: Floats) -> Floats:
    """K(rows, vectors) @ weights in the rows' precision, without ever holding the whole matrix."""
    sums = np.zeros((len(rows), *weights.shape[1:]))
    for left in range(0, len(vectors), _BLOCK_WIDTH):
        factors = exponent_factors(vectors[left : left + _BLOCK_WIDTH], gamma).astype(rows.dtype, order="C")
        block_weights = weights[left : left + _BLOCK_WIDTH].astype(rows.dtype)
        height = _BLOCK_CELLS // len(block_weights)
        for top in range(0, len(rows), height):
            sums[top : top + height] += exponentiate(rows[top : top + height] @ factors) @ block_weights
    return sums


def squared_distances(rows: Floats, points: Floats) -> Floats:
    """‖row − point‖² for each pair of plain, unlifted rows."""
    centre = points.mean(axis=0)
    distances: Floats = np.maximum(lift(rows, centre) @ exponent_factors(lift(points, centre), -1.0), 0.0)
    return distances
