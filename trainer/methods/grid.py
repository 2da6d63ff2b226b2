"""What PCA+SVM chooses by cross-validation: how many components, then each class's C and width."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from fcwatch.arrays import Floats, Ints
from trainer.methods.trials import Split, Trials

_VARIANCE_CUTS = (0.8, 0.9, 0.95, 0.99, 0.999)
_PENALTIES = (1.0, 10.0, 100.0)
_WIDTHS = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)  # γ × the rows' total variance
_NEAR_EQUAL = 0.001  # of error


@dataclass(frozen=True)
class Cut:
    components: int
    accuracy: float


def choose_cut(
    scores: Floats, contributions: Floats, codes: Ints, splits: list[Split]
) -> tuple[int, list[Cut]]:
    """The fewest principal components that do as well as any number, and how each candidate did.

    A fault can lie along a direction of little variance, which a fixed cut at 95% would drop.
    """
    total = scores.shape[1]
    counts = {components_for(contributions, share) for share in _VARIANCE_CUTS} | {total}
    cuts = []
    for count in sorted(counts):
        trials = Trials(scores[:, :count], codes, splits)
        errors = [trials(10.0, gamma).error for gamma in _gammas(scores)[1::2]]
        cuts.append(Cut(count, 1 - min(errors)))
    best = max(cut.accuracy for cut in cuts)
    return next(cut.components for cut in cuts if cut.accuracy >= best - _NEAR_EQUAL), cuts


def components_for(contributions: Floats, share: float) -> int:
    """How many components it takes to hold `share` of the variance."""
    return min(len(contributions), int(np.searchsorted(np.cumsum(contributions), share)) + 1)


def choose_per_class(rows: Floats, codes: Ints, splits: list[Split]) -> tuple[list[float], list[float]]:
    """Each class's C and γ. A width of its own costs a kernel matrix of its own, so it must earn it."""
    trials = Trials(rows, codes, splits)
    grid = np.array(list(product(_PENALTIES, _gammas(rows))))
    costs = np.array([trials(C, gamma).class_costs() for C, gamma in grid.tolist()])
    shared = min(np.unique(grid[:, 1]), key=lambda gamma: costs[grid[:, 1] == gamma].min(axis=0).sum())
    chosen = grid[(costs + _NEAR_EQUAL * (grid[:, 1:] != shared)).argmin(axis=0)]
    return chosen[:, 0].tolist(), chosen[:, 1].tolist()


def _gammas(rows: Floats) -> list[float]:
    variance = float(rows.var(axis=0).sum()) or 1.0
    return [width / variance for width in _WIDTHS]
