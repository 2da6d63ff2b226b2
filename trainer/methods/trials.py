"""Cross-validates many (C, γ) on the same rows, whose distances are worked out once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fcwatch.arrays import Floats, Ints
from trainer.methods.kernel import Reals, exponentiate, squared_distances
from trainer.methods.sampling import assign_folds, subsample, training_rows
from trainer.methods.solver import solve
from trainer.methods.svm import contested

# Among near-equal candidates the cheaper one wins: a tenth of the rows as support vectors costs 0.1 point.
SUPPORT_PRICE = 0.01


@dataclass(frozen=True)
class Split:
    train: Ints
    held_out: Ints


@dataclass(frozen=True)
class Trial:
    """Shares of the held-out rows misjudged and of the training rows kept as support vectors."""

    error: float
    support: float
    class_errors: Floats  # of each class's own machine
    class_support: Floats

    def cost(self, support_price: float = SUPPORT_PRICE) -> float:
        return self.error + support_price * self.support

    def class_costs(self) -> Floats:
        return self.class_errors + SUPPORT_PRICE * self.class_support


def make_splits(
    codes: Ints,
    groups: ArrayLike | None = None,
    trusted: ArrayLike | None = None,
    *,
    folds: int = 3,
    max_rows: int = 700,
    seed: int = 0,
) -> list[Split]:
    """Folds that learn from about `max_rows` rows at most. Judging is cheap, so it gets twice as many."""
    rng = np.random.default_rng(seed)
    assigned = assign_folds(codes, groups, folds)
    splits = []
    for fold in np.unique(assigned):
        train, held_out = training_rows(codes, assigned != fold, trusted), np.flatnonzero(assigned == fold)
        train = train[subsample(codes[train], max_rows, rng)]
        splits.append(Split(train, held_out[subsample(codes[held_out], 2 * max_rows, rng)]))
    return splits


class Trials:
    """Call it with C and γ to cross-validate a one-against-rest SVM. No pair is fitted twice."""

    def __init__(self, rows: Floats, codes: Ints, splits: list[Split]) -> None:
        self.tried: dict[tuple[float, float], Trial] = {}
        self._codes, self._splits = codes, splits
        self._class_count = int(codes.max()) + 1
        # Training rows first, then the held-out ones. libsvm keeps its kernel in float32 too.
        self._distances = [
            squared_distances(rows[np.r_[s.train, s.held_out]], rows[s.train]).astype(np.float32)
            for s in splits
        ]

    def __call__(self, C: float, gamma: float) -> Trial:
        if (C, gamma) not in self.tried:
            self.tried[C, gamma] = self._run(C, gamma)
        return self.tried[C, gamma]

    def _run(self, C: float, gamma: float) -> Trial:
        scores, support = [], []
        for split, distances in zip(self._splits, self._distances, strict=True):
            kernel = exponentiate(distances * np.float32(-gamma))
            weights, intercepts = self._fit(kernel[: len(split.train)], self._codes[split.train], C)
            scores.append(kernel[len(split.train) :] @ weights + intercepts)
            support.append(weights != 0)
        truth = self._codes[np.concatenate([split.held_out for split in self._splits])]
        score, used = np.vstack(scores), np.vstack(support)
        return Trial(
            error=float(np.mean(score.argmax(axis=1) != truth)),
            support=float(used.any(axis=1).mean()),
            class_errors=((score > 0) != (truth[:, None] == np.arange(self._class_count))).mean(axis=0),
            class_support=used.mean(axis=0),
        )

    def _fit(self, kernel: Reals, codes: Ints, C: float) -> tuple[Reals, Floats]:
        kernel = kernel.astype(np.float64)
        weights = np.zeros((len(codes), self._class_count), np.float32)
        intercepts = np.zeros(self._class_count)
        for code in contested(self._class_count):
            machine = solve(kernel, codes == code, C)
            weights[machine.support, code], intercepts[code] = machine.weights, machine.intercept
        if self._class_count == 2:
            weights[:, 0], intercepts[0] = -weights[:, 1], -intercepts[1]
        return weights, intercepts
