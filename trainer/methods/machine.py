"""One two-class RBF SVM, fitted exactly without showing the solver most of the rows.

At the optimum a row is one of three kinds. Beyond the margin its weight is 0, and it can be left out. Inside
the margin its weight is C, like all its classmates there, so they can be merged into one heavy row: their
mean in the kernel's space. Only rows near the margin need solving one by one. A fit on a subsample guesses
each row's kind; rows that turn out to violate the guess join the solved ones, until none is left. What
remains meets the optimality conditions of the whole problem, to libsvm's own tolerance.

Rows are lifted (see `kernel.lift`). A row's slack is how far beyond the margin it lies: y·score − 1.
"""

from dataclasses import dataclass

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC

from fcwatch.arrays import Flags, Floats, Ints
from trainer.methods.kernel import Reals, kernel_matrix, kernel_sums

_TOLERANCE = 1e-3  # libsvm's own, on the margin
_DIRECT_ROWS = 800  # this few are quickest solved at once
_THINNING = 8  # the guess comes from one row in this many
_WORTH_MERGING = 500  # rows inside the margin
_MATRIX_ROWS = 6000  # 290 MB of kernel
_CROWDED = 24  # with one row in this many on the guess's margin, too few could be left out to gain
_PRUNED_ROUNDS = 8  # after these, no row leaves the solved ones, so the rounds must end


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
    return _run(SVC(C=C, kernel="precomputed", tol=_TOLERANCE), kernel, positive, counts)


def fit_machine(rows: Floats, positive: Flags, C: float, gamma: float) -> Machine:
    """The machine that `SVC(C=C, gamma=gamma)` would give."""
    if len(rows) <= _DIRECT_ROWS:
        return solve(kernel_matrix(rows, gamma), positive, C)
    sides = np.flatnonzero(positive), np.flatnonzero(~positive)
    rng = np.random.default_rng(0)
    sample = np.concatenate([rng.choice(s, min(len(s), 20 + len(s) // _THINNING), False) for s in sides])
    # Each sampled row answers for those left out, up to a C at which libsvm would crawl.
    boosted = max(C, min(C * _THINNING, 300.0))
    machine = fit_machine(rows[sample], positive[sample], boosted, gamma).among(sample)
    if _CROWDED * _free_count(machine) > len(rows):
        return _solve_lazily(rows, positive, C, gamma)

    # Most rows lie far beyond the margin. They sit out the rounds, and are looked at again only at the end.
    coarse, signs = rows.astype(np.float32), 2.0 * positive - 1
    rounding = float(np.finfo(np.float32).eps * (1 + 4 * gamma * rows[:, -2].max()))  # of one kernel value

    def slack_of(table: Reals, chosen: Ints | slice) -> Floats:
        sums = kernel_sums(table[chosen], rows[machine.support], gamma, machine.weights)
        return signs[chosen] * (sums + machine.intercept) - 1

    slack = slack_of(coarse, slice(None))
    watched = np.zeros(len(rows), bool)
    watched[machine.support] = True
    while True:
        free = _free_count(machine)
        watched[_smallest(slack, 1000 + len(rows) // 50 + 2 * int((slack < 0).sum()) + 8 * free)] = True
        near = np.flatnonzero(watched)
        machine = _Rounds(rows[near], positive[near], C, gamma).run(slack[near], free).among(near)
        if watched.all():
            return machine
        slack = slack_of(coarse, slice(None))
        close = np.flatnonzero(~watched & (slack < 10 * rounding * np.linalg.norm(machine.weights)))
        slack[close] = slack_of(rows, close)
        if slack[close].min(initial=0.0) >= -_TOLERANCE:
            return machine


def _solve_lazily(rows: Floats, positive: Flags, C: float, gamma: float) -> Machine:
    """libsvm on its own, computing only the kernel entries that it needs."""
    return _run(SVC(C=C, gamma=gamma, tol=_TOLERANCE), np.ascontiguousarray(rows[:, :-2]), positive)


def _run(svc: SVC, matrix: Reals, positive: Flags, counts: Floats | None = None) -> Machine:
    with config_context(assume_finite=True, skip_parameter_validation=True):
        svc.fit(matrix, positive, sample_weight=counts)
    return Machine(svc.support_.astype(np.int64), svc.dual_coef_[0], float(svc.intercept_[0]))


def _free_count(machine: Machine) -> int:
    """How many support vectors lie on the margin itself, and so give the boundary its shape."""
    sizes = np.abs(machine.weights)
    return int((sizes < 0.999 * sizes.max()).sum())


def _smallest(values: Floats, count: int) -> Ints:
    return np.arange(len(values)) if count >= len(values) else np.argpartition(values, count)[:count]


class _Rounds:
    """Solves, sorts the rows into their three kinds again, and repeats."""

    def __init__(self, rows: Floats, positive: Flags, C: float, gamma: float) -> None:
        self._rows, self._positive, self._C, self._gamma = rows, positive, C, gamma
        self._sides = np.column_stack([~positive, positive]).astype(float)
        self._merged = np.zeros(len(rows), bool)
        self._pull = np.zeros((len(rows), 2))  # each row's kernel with either side's merged rows, summed

    def run(self, slack: Floats, free: int) -> Machine:
        signs = 2.0 * self._positive - 1
        merging = (slack < 0).sum() > _WORTH_MERGING + 4 * free
        band = int(20 * np.sqrt((slack < 0).sum())) if merging else 0
        doubt = np.abs(slack)
        solved = np.zeros(len(slack), bool) if merging else slack < 0
        solved[_smallest(doubt, 100 + 3 * free + band)] = True
        for side in (self._positive, ~self._positive):
            solved[np.flatnonzero(side)[doubt[side].argmin()]] = True
        rounds = 0
        while solved.sum() <= _MATRIX_ROWS:
            self._merge(~solved & (slack < 0) if rounds == 0 else self._merged & ~solved)
            weights, scores, intercept = self._solve(np.flatnonzero(solved))
            slack = signs * (scores + intercept) - 1
            wrongness = np.where(solved, -np.inf, np.where(self._merged, slack, -slack))
            if wrongness.max() <= _TOLERANCE:
                support = np.flatnonzero(weights)
                return Machine(support, weights[support], intercept)
            rounds += 1
            size = int(solved.sum())
            violators = np.flatnonzero(wrongness > 0)
            if len(violators) > size // 2:  # this solution is wild: trust the guess's order more
                solved[violators[_smallest(doubt[violators], size)]] = True
                continue
            # Near misses come too: they would be the next round's violators.
            spare = 50 + len(violators) + int((solved & (weights != 0)).sum()) // 5
            if rounds <= _PRUNED_ROUNDS:
                idle = np.flatnonzero(solved & (weights == 0))
                solved[idle] = False
                solved[idle[_smallest(slack[idle], spare)]] = True
            solved[_smallest(-wrongness, spare)] = True
        return _solve_lazily(self._rows, self._positive, self._C, self._gamma)

    def _merge(self, merged: Flags) -> None:
        changed = np.flatnonzero(merged != self._merged)
        change = self._sides[changed] * np.where(merged[changed], 1.0, -1.0)[:, None]
        self._pull += kernel_sums(self._rows, self._rows[changed], self._gamma, change)
        self._merged = merged

    def _solve(self, solved: Ints) -> tuple[Floats, Floats, float]:
        """Every row's weight and kernel sum, and the intercept, that are best under the present guesses."""
        counts = self._merged @ self._sides
        sides = np.flatnonzero(counts)
        kernel, shift = self._kernel(solved, sides, counts[sides])
        positive = np.r_[self._positive[solved], sides == 1]
        part = solve(kernel, positive, self._C, np.r_[np.ones(len(solved)), counts[sides]])
        found = np.zeros(len(kernel))
        found[part.support] = part.weights
        shares = np.zeros(2)
        shares[sides] = found[len(solved) :] / counts[sides]
        weights = self._merged * (self._sides @ shares)
        weights[solved] = found[: len(solved)]
        single = solved[weights[solved] != 0]
        sums = self._pull @ shares + kernel_sums(self._rows, self._rows[single], self._gamma, weights[single])
        return weights, sums, part.intercept - float(shift @ found)

    def _kernel(self, solved: Ints, sides: Ints, counts: Floats) -> tuple[Floats, Floats]:
        """The kernel among the solved rows, then the merged ones' means; and its change of origin."""
        kernel = kernel_matrix(self._rows[np.r_[solved, solved[: len(sides)]]], self._gamma)
        if not len(sides):
            return kernel, np.zeros(len(kernel))
        last = slice(len(solved), None)
        means = self._pull[:, sides] / counts
        among = self._sides[self._merged][:, sides].T @ means[self._merged] / counts[:, None]
        kernel[:, last] = np.vstack([means[solved], among])
        kernel[last, :] = kernel[:, last].T
        # libsvm rounds to float32, and a mean's weight magnifies that. Seen from the merged rows' centre the
        # means are small, and so are their errors. Only the intercept depends on the origin.
        shares = counts / counts.sum()
        shift = kernel[:, last] @ shares
        kernel -= shift
        kernel -= (shift - shift[last] @ shares)[:, None]
        return kernel, shift
