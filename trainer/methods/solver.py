"""The calls to libsvm, and the two-class machine that they give."""

from dataclasses import dataclass

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC

from fcwatch.arrays import Flags, Floats, Ints
from trainer.methods.kernel import Reals

TOLERANCE = 1e-3  # libsvm's own, on the margin


@dataclass(frozen=True)
class Machine:
    """score(x) = Σ weights · K(x, rows[support]) + intercept (equation 10 of the PEMFC paper)."""

    support: Ints
    weights: Floats
    intercept: float

    def among(self, chosen: Ints) -> "Machine":
        """Renumber a machine that was fitted on the `chosen` rows."""
        return Machine(chosen[self.support], self.weights, self.intercept)


def solve(kernel: Reals, positive: Flags, C: float, counts: Floats | None = None) -> Machine:
    """libsvm on a ready kernel matrix (equation 9). A row stands for `counts` rows."""
    return _run(SVC(C=C, kernel="precomputed", tol=TOLERANCE), kernel, positive, counts)


def solve_lazily(rows: Floats, positive: Flags, C: float, gamma: float) -> Machine:
    """libsvm on its own, computing only the kernel entries that it needs."""
    return _run(SVC(C=C, gamma=gamma, tol=TOLERANCE), np.ascontiguousarray(rows[:, :-2]), positive)


def _run(svc: SVC, matrix: Reals, positive: Flags, counts: Floats | None = None) -> Machine:
    with config_context(assume_finite=True, skip_parameter_validation=True):
        svc.fit(matrix, positive, sample_weight=counts)
    return Machine(svc.support_.astype(np.int64), svc.dual_coef_[0], float(svc.intercept_[0]))
