"""Which rows a model may learn from, and which it is judged on."""

import warnings

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import StratifiedGroupKFold

from fcwatch.arrays import Ints


def encode(values: ArrayLike) -> Ints:
    """Number the distinct values from 0, in sorted order."""
    return np.unique(np.asarray(values), return_inverse=True)[1].astype(np.int64)


def subsample(codes: Ints, size: int, rng: np.random.Generator) -> Ints:
    """About `size` row numbers in the classes' own proportions, but with no rare class left out."""
    if len(codes) <= size:
        return np.arange(len(codes))
    classes = [np.flatnonzero(codes == code) for code in np.unique(codes)]
    floor = max(2, size // (4 * len(classes)))
    quotas = [min(len(rows), max(floor, size * len(rows) // len(codes))) for rows in classes]
    picks = [rng.choice(rows, quota, replace=False) for rows, quota in zip(classes, quotas, strict=True)]
    return np.sort(np.concatenate(picks))


def assign_folds(codes: Ints, groups: ArrayLike | None, count: int) -> Ints:
    """Give each row a fold, keeping every group whole.

    A class seen in a single group could not be both learnt and judged that way. Its rows, like rows with no
    groups, are cut into consecutive stretches: neighbouring windows overlap, so a shuffle would flatter.
    """
    if np.bincount(codes).min() < 2:
        raise ValueError("cross-validation needs at least 2 rows of each class, and one class has 1 sample")
    runs = np.zeros(len(codes), np.int64) if groups is None else encode(groups)
    folds = np.zeros(len(codes), np.int64)
    if runs.max() > 0:
        count = min(count, int(runs.max()) + 1)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            for fold, (_, held_out) in enumerate(StratifiedGroupKFold(count).split(codes, codes, runs)):
                folds[held_out] = fold
    for code in range(codes.max() + 1):
        rows = np.flatnonzero(codes == code)
        if np.ptp(folds[rows]) == 0 and np.ptp(runs[rows]) > 0:
            folds[runs == runs[rows[-1]]] = (folds[rows[0]] + 1) % count
    for code in range(codes.max() + 1):
        rows = np.flatnonzero(codes == code)
        if np.ptp(folds[rows]) == 0:
            folds[rows] = np.arange(len(rows)) * count // len(rows)
    return folds


def training_rows(codes: Ints, allowed: ArrayLike, trusted: ArrayLike | None) -> Ints:
    """The allowed rows that a filter trusts; a class that would vanish keeps all of its allowed rows."""
    usable = np.asarray(allowed, bool)
    if trusted is not None:
        kept = usable & np.asarray(trusted, bool)
        usable = kept | (usable & ~np.isin(codes, codes[kept]))
    return np.flatnonzero(usable)
