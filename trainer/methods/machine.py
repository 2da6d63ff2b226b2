"""One two-class RBF SVM, fitted exactly without showing the solver most of the rows.

At the optimum a row is one of three kinds. Beyond the margin its weight is 0, and it can be left out. Inside
the margin its weight is C, like all its classmates there, so they can be merged into one heavy row: their
mean in the kernel's space. Only rows near the margin need solving one by one. A fit on a subsample guesses
each row's kind; rows that turn out to violate the guess join the solved ones, until none is left. What
remains meets the optimality conditions of the whole problem, to libsvm's own tolerance.

Rows are lifted (see `kernel.lift`). A row's slack is how far beyond the margin it lies: y·score − 1.
"""

import numpy as np

from fcwatch.arrays import Flags, Floats
from trainer.methods.kernel import kernel_matrix, kernel_sums
from trainer.methods.rounds import Rounds, smallest
from trainer.methods.solver import TOLERANCE, Machine, solve, solve_lazily

_DIRECT_ROWS = 800  # this few are quickest solved at once
_THINNING = 8  # the guess comes from one row in this many
_AMPLE_ROWS = 40_000  # beyond these, the guess's rows grow only as the square root
_CROWDED = 24  # with one row in this many on the guess's margin, too few could be left out to gain


def fit_machine(rows: Floats, positive: Flags, C: float, gamma: float) -> Machine:
    """The machine that `SVC(C=C, gamma=gamma)` would give."""
    if len(rows) <= _DIRECT_ROWS:
        return solve(kernel_matrix(rows, gamma), positive, C)
    sides = np.flatnonzero(positive), np.flatnonzero(~positive)
    rng = np.random.default_rng(0)
    thinning = int(_THINNING * max(1, len(rows) / _AMPLE_ROWS) ** 0.5)
    sample = np.concatenate([rng.choice(s, min(len(s), 20 + len(s) // thinning), False) for s in sides])
    # Each sampled row answers for those left out, up to a C at which libsvm would crawl.
    boosted = max(C, min(C * thinning, 300.0))
    machine = fit_machine(rows[sample], positive[sample], boosted, gamma).among(sample)
    if _CROWDED * _free_count(machine) > len(rows):
        return solve_lazily(rows, positive, C, gamma)

    # Most rows lie far beyond the margin. They sit out the rounds, and are looked at again only at the end.
    coarse, signs = rows.astype(np.float32), 2.0 * positive - 1
    sums = kernel_sums(coarse, rows[machine.support], gamma, machine.weights)
    slack, free = signs * (sums + machine.intercept) - 1, _free_count(machine)
    watched = np.zeros(len(rows), bool)
    watched[smallest(slack, 1000 + len(rows) // 50 + 2 * int((slack < 0).sum()) + 8 * free)] = True
    watched[machine.support] = watched[sample[::4]] = True  # a few far rows hold the machine in place there
    near = np.flatnonzero(watched)
    rounds = Rounds(rows[near], positive[near], C, gamma, slack[near], free)

    rounding = float(np.finfo(np.float32).eps * (1 + 4 * gamma * rows[:, -2].max()))  # of one kernel value
    sums, summed, error = np.zeros(len(rows)), np.zeros(len(near)), 0.0
    while True:
        machine = rounds.run()
        change = -summed
        change[machine.support] += machine.weights
        machine, changed = machine.among(near), np.flatnonzero(np.abs(change) > 1e-12 * C)
        sums += kernel_sums(coarse, rows[near[changed]], gamma, change[changed])
        summed += change
        error += 10 * rounding * float(np.linalg.norm(change))
        slack = signs * (sums + machine.intercept) - 1
        slack[near] = np.inf
        close = np.flatnonzero(slack < error)
        exact = kernel_sums(rows[close], rows[machine.support], gamma, machine.weights)
        if (signs[close] * (exact + machine.intercept)).min(initial=1.0) >= 1 - TOLERANCE:
            return machine
        joining = smallest(slack, min(200 + 2 * len(close), len(rows) - len(near)))
        rounds.watch(rows[joining], positive[joining], slack[joining])
        near, summed = np.r_[near, joining], np.r_[summed, np.zeros(len(joining))]


def _free_count(machine: Machine) -> int:
    """How many support vectors lie on the margin itself, and so give the boundary its shape."""
    sizes = np.abs(machine.weights)
    return int((sizes < 0.999 * sizes.max()).sum())
