"""The calls to libsvm, and the two-class machine that they give."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.svm import _libsvm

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
    weights = np.ones(len(kernel)) if counts is None else counts
    return _run(kernel, positive, C=C, kernel="precomputed", sample_weight=weights)


def solve_lazily(rows: Floats, positive: Flags, C: float, gamma: float) -> Machine:
    """libsvm on its own, computing only the kernel entries that it needs."""
    return _run(rows[:, :-2], positive, C=C, gamma=gamma, cache_size=200)


def _run(matrix: Reals, positive: Flags, **settings: Any) -> Machine:
    """What `SVC.fit` calls. Its checks of the input would take longer than most of these small problems."""
    _libsvm.set_verbosity_wrap(0)
    support, _, _, weights, intercept, *_ = _libsvm.fit(
        np.ascontiguousarray(matrix, np.float64), positive.astype(np.float64), tol=TOLERANCE, **settings
    )
    return Machine(support.astype(np.int64), -weights[0], -float(intercept[0]))  # libsvm scores for class 0
