"""Each paper's method on raw samples, as the baseline that fcwatch's own pipeline must beat."""

from collections.abc import Sequence
from typing import Literal, Protocol

import numpy as np

from fcwatch.arrays import Floats, Labels
from trainer.methods import Fitted, fit_method
from trainer.methods.sampling import encode, subsample


class Labelled(Protocol):
    """A simulator's run, a trainer's case or a labelled log."""

    @property
    def times(self) -> Floats: ...
    @property
    def values(self) -> Floats: ...
    @property
    def labels(self) -> Labels: ...


def fit_paper_method(
    paper: Literal["pemfc", "sofc"], runs: Sequence[Labelled], *, seed: int, size: int | None = None
) -> Fitted:
    """Fit on `size` labelled samples drawn from the runs; by default as many as the paper trains on.

    `.pipeline.predict(run.values)` then gives a label for each sample.
    """
    values = np.vstack([run.values for run in runs])
    labels = np.concatenate([run.labels for run in runs])
    groups = np.repeat(np.arange(len(runs)), [len(run.labels) for run in runs])
    usable = np.flatnonzero((labels != "") & np.isfinite(values).all(axis=1))
    size = size or (670 if paper == "pemfc" else 140_000)
    drawn = usable[subsample(encode(labels[usable]), size, np.random.default_rng(seed))]
    return fit_method(
        "pfcm-abc-svm" if paper == "pemfc" else "pca-svm",
        values[drawn],
        labels[drawn],
        groups[drawn],
        seed=seed,
        scale="per-column",
        variance_cut=0.95,
        support_budget=20_000,
    )
