"""One two-class RBF SVM, fitted exactly without showing the solver most of the rows."""

from dataclasses import dataclass

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC

from fcwatch.arrays import Flags, Floats, Ints
from trainer.methods.kernel import Reals, kernel_matrix, kernel_sums
from trainer.methods.sampling import subsample

_FIRST_ROWS = 1000
_TOLERANCE = 1e-3  # libsvm's own, on the margin


@dataclass(frozen=True)
class Machine:
    """score(x) = Σ weights · K(x, rows[support]) + intercept (equation 10 of the PEMFC paper)."""

    support: Ints
    weights: Floats
    intercept: float


def solve(kernel: Reals, positive: Flags, C: float) -> Machine:
    """libsvm on a ready kernel matrix (equation 9)."""
    with config_context(assume_finite=True, skip_parameter_validation=True):
        svc = SVC(C=C, kernel="precomputed", tol=_TOLERANCE).fit(kernel, positive)
    return Machine(svc.support_.astype(np.int64), svc.dual_coef_[0], float(svc.intercept_[0]))


def fit_machine(rows: Floats, positive: Flags, C: float, gamma: float) -> Machine:
    """Fit a subsample, then add the rows that violate its margin until none is left."""
    rng = np.random.default_rng(0)
    rows = rows - rows.mean(axis=0)
    coarse = rows.astype(np.float32)
    signs = np.where(positive, 1.0, -1.0)
    working = subsample(positive.astype(np.int64), _FIRST_ROWS, rng)
    rounds = 0
    while True:
        part = solve(kernel_matrix(rows[working], rows[working], gamma), positive[working], C)
        machine = Machine(working[part.support], part.weights, part.intercept)
        vectors = rows[machine.support]
        margins = signs * (kernel_sums(coarse, vectors, gamma, machine.weights) + machine.intercept)
        outside = np.ones(len(rows), bool)
        outside[working] = False
        violators = np.flatnonzero(outside & (margins < 1 - _TOLERANCE))
        if not len(violators):
            return machine
        rounds += 1
        close = np.flatnonzero(margins < 1.1) if rounds < 4 else np.union1d(working, violators)
        room = max(_FIRST_ROWS, 3 * len(working))
        if len(close) > room:
            close = rng.choice(close, room, replace=False)
        working = np.union1d(machine.support, close)
