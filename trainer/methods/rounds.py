"""The rounds of the exact fit that `machine` describes."""

import numpy as np

from fcwatch.arrays import Flags, Floats, Ints
from trainer.methods.kernel import kernel_matrix, kernel_sums
from trainer.methods.solver import TOLERANCE, Machine, solve, solve_lazily

_WORTH_MERGING = 500  # rows inside the margin
_MATRIX_ROWS = 6000  # 290 MB of kernel
_MOST_SPARE = 1000  # rows solved in case they come to matter
_PRUNED_ROUNDS = 12  # after these, no row leaves the solved ones, so the rounds must end


def smallest(values: Floats, count: int) -> Ints:
    return np.arange(len(values)) if count >= len(values) else np.argpartition(values, count)[:count]


class Rounds:
    """Solves, sorts the rows into their three kinds again, and repeats."""

    def __init__(
        self, rows: Floats, positive: Flags, C: float, gamma: float, slack: Floats, free: int
    ) -> None:
        """`slack` and the number of `free` support vectors are the guess's."""
        self._rows, self._positive, self._C, self._gamma = rows, positive, C, gamma
        self._sides = np.eye(2)[positive.astype(int)]
        self._merged = np.zeros(len(rows), bool)
        self._pull = np.zeros((len(rows), 2))  # each row's kernel with either side's merged rows, summed
        self._doubt = np.abs(slack)
        self._rounds = 0

        inside = int((slack < 0).sum())
        self._merging = inside > _WORTH_MERGING + 4 * free
        band = int(20 * np.sqrt(inside)) if self._merging else 0
        self._fewest_spare = 50 + max(free, band) // 5
        self._solved = (slack < 0) & (not self._merging)
        self._solved[smallest(self._doubt, 100 + 3 * free + band)] = True
        for side in (positive, ~positive):
            self._solved[np.flatnonzero(side)[self._doubt[side].argmin()]] = True
        self._merge((slack < 0) & ~self._solved)

    def watch(self, rows: Floats, positive: Flags, slack: Floats) -> None:
        """Take in more rows, after the others."""
        pull = kernel_sums(rows, self._rows[self._merged], self._gamma, self._sides[self._merged])
        self._rows, self._pull = np.vstack([self._rows, rows]), np.vstack([self._pull, pull])
        self._positive, self._doubt = np.r_[self._positive, positive], np.r_[self._doubt, np.abs(slack)]
        self._sides = np.eye(2)[self._positive.astype(int)]
        self._merged = np.r_[self._merged, np.zeros(len(rows), bool)]
        self._solved = np.r_[self._solved, np.zeros(len(rows), bool)]
        self._solved[len(self._solved) - len(rows) + smallest(slack, _MOST_SPARE)] = True

    def run(self) -> Machine:
        while self._solved.sum() <= _MATRIX_ROWS:
            weights, sums, intercept = self._solve(np.flatnonzero(self._solved))
            slack = (2.0 * self._positive - 1) * (sums + intercept) - 1
            wrongness = np.where(self._solved, -np.inf, np.where(self._merged, slack, -slack))
            if wrongness.max() <= TOLERANCE:
                support = np.flatnonzero(weights)
                return Machine(support, weights[support], intercept)
            self._sort(weights, slack, wrongness)
        return solve_lazily(self._rows, self._positive, self._C, self._gamma)

    def _sort(self, weights: Floats, slack: Floats, wrongness: Floats) -> None:
        """Solve the violators from now on, in place of rows whose kind has become plain."""
        self._rounds += 1
        solved, merged = self._solved, self._merged.copy()
        size, violators = int(solved.sum()), np.flatnonzero(wrongness > 0)
        spare = min(self._fewest_spare + len(violators), _MOST_SPARE)
        wild = len(violators) > size // 2
        if self._rounds <= _PRUNED_ROUNDS and (not wild or 2 * size > _MATRIX_ROWS):
            idle = np.flatnonzero(solved & (weights == 0))
            solved[idle[smallest(-slack[idle], max(0, len(idle) - spare))]] = False
            deep = np.flatnonzero(solved & (slack < -TOLERANCE))
            deepest = deep[smallest(slack[deep], max(0, len(deep) - spare) if self._merging else 0)]
            solved[deepest], merged[deepest] = False, True
        room = max(_MATRIX_ROWS - int(solved.sum()), 1)
        if wild:  # the guess knows better than this solution which of them matter
            solved[violators[smallest(self._doubt[violators], min(size, room))]] = True
        else:  # near misses come too: they would be the next round's violators
            solved[smallest(-wrongness, min(len(violators) + spare // 2, room))] = True
        self._merge(merged & ~solved)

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
