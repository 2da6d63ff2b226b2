"""The RBF kernel, K(x, s) = exp(−γ‖x − s‖²), as matrix products."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fcwatch.arrays import Floats

Reals = NDArray[np.floating[Any]]

# exp(−50) is nothing beside a margin of 1, and anything smaller risks denormal floats, which are very slow.
LOWEST_EXPONENT = -50.0
_BLOCK_CELLS = 1 << 17  # a block of the kernel matrix stays in the processor's cache


def lift_rows(rows: Reals) -> Reals:
    """[x, ‖x‖², 1], whose product with `lift_vectors` is the kernel's exponent."""
    return np.column_stack([rows, np.einsum("ij,ij->i", rows, rows), np.ones(len(rows), rows.dtype)])


def lift_vectors(vectors: Reals, gamma: float) -> Reals:
    """γ·[2s, −1, −‖s‖²], a column for each vector."""
    squares = np.einsum("ij,ij->i", vectors, vectors)
    lifted: Reals = gamma * np.vstack([2 * vectors.T, np.full(len(vectors), -1, vectors.dtype), -squares])
    return lifted


def squared_distances(rows: Floats, vectors: Floats) -> Floats:
    centre = vectors.mean(axis=0)
    distances: Floats = np.maximum(lift_rows(rows - centre) @ lift_vectors(vectors - centre, -1.0), 0.0)
    return distances


def exponentiate(exponents: Reals) -> Reals:
    """Turn exponents into kernel values, in place."""
    np.maximum(exponents, LOWEST_EXPONENT, out=exponents)
    return np.exp(exponents, out=exponents)


def kernel_matrix(rows: Reals, vectors: Reals, gamma: float) -> Reals:
    return exponentiate(lift_rows(rows) @ lift_vectors(vectors, gamma))


def kernel_sums(rows: Reals, vectors: Reals, gamma: float, weights: Reals) -> Floats:
    """K(rows, vectors) @ weights in the rows' precision, without ever holding the whole matrix."""
    sums = np.zeros((len(rows), *weights.shape[1:]))
    lifted_rows = lift_rows(rows)
    width = max(1, min(len(vectors), 512))
    height = _BLOCK_CELLS // width
    for left in range(0, len(vectors), width):
        lifted = lift_vectors(vectors[left : left + width], gamma).astype(rows.dtype)
        block_weights = weights[left : left + width].astype(rows.dtype)
        for top in range(0, len(rows), height):
            sums[top : top + height] += exponentiate(lifted_rows[top : top + height] @ lifted) @ block_weights
    return sums
