"""The trainer's SVM beside scikit-learn and skl2onnx, for `python -m benchmarks.speed`.

Each pair runs in alternation on one thread, and the medians of CPU time are compared. The rows are synthetic
Gaussian classes, except for the fit on the simulated SOFC log.
"""

import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import click
import numpy as np
from skl2onnx import to_onnx
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from fcwatch.arrays import Floats, Ints
from fcwatch.inference import open_session
from simulator_bridge import sofc
from trainer.methods.colony import BeeColonySearch
from trainer.methods.export import export
from trainer.methods.scaling import CommonScale
from trainer.methods.svm import CalibratedSVM, OneAgainstRestSVM
from trainer.methods.trials import make_splits

BATCH = 256
FIT_ROWS, TEST_ROWS = 140_000, 16_000


@dataclass(frozen=True)
class Comparison:
    what: str
    beside: str
    unit: str
    ours: float
    peer: float
    must: float  # the least ratio that is good enough
    note: str


def alternate(ours: Callable[[], Any], peer: Callable[[], Any], repeats: int) -> tuple[float, float]:
    """The median CPU seconds of each."""
    seconds: tuple[list[float], list[float]] = ([], [])
    for _ in range(repeats):
        for job, taken in zip((ours, peer), seconds, strict=True):
            start = time.process_time()
            job()
            taken.append(time.process_time() - start)
    return statistics.median(seconds[0]), statistics.median(seconds[1])


def gaussian_classes(count: int, classes: int, apart: float, signals: int) -> tuple[Floats, Ints]:
    """Classes `apart` standard deviations along an axis each, in six factors that all the signals mix."""
    rng = np.random.default_rng(0)
    codes = rng.integers(classes, size=count)
    factors = rng.normal(size=(count, 6))
    factors[np.arange(count), codes] += apart
    mixing = np.linalg.qr(rng.normal(size=(signals, 6)))[0].T
    return factors @ mixing + rng.normal(0, 0.05, (count, signals)), codes


def inference(repeats: int) -> Iterator[Comparison]:
    for classes, count, signals in ((5, 2500, 8), (5, 2500, 40), (2, 9000, 8)):
        yield _inference(classes, count, signals, repeats)


def _inference(classes: int, count: int, signals: int, repeats: int) -> Comparison:
    rows, codes = gaussian_classes(count, classes, 3.0, signals)
    rows = CommonScale().fit_transform(rows)
    ours = make_pipeline(CalibratedSVM(10, 1)).fit(rows, codes)
    batch = rows[:BATCH].astype(np.float32)
    # One SVMClassifier node is the peer's best case: one against the rest, it would need one for each class.
    peer = SVC(C=10, gamma=1).fit(rows, codes)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # skl2onnx reads SVC.probA_
        graphs = export(ours, rows), to_onnx(peer, batch)

    def scoring(graph: Any) -> Callable[[], Any]:
        session = open_session(graph.SerializeToString())
        feed = {session.get_inputs()[0].name: batch}
        return lambda: [session.run(None, feed) for _ in range(50)]

    fast, slow = (
        1e6 * s / (50 * BATCH) for s in alternate(scoring(graphs[0]), scoring(graphs[1]), 3 * repeats)
    )
    what = f"Inference a row, {classes} classes, {signals} features"
    note = f"support vectors: {ours[-1].support_count_} and {len(peer.support_)}"
    return Comparison(what, "skl2onnx's SVC", "µs", fast, slow, 5, note)


def fit(repeats: int) -> Iterator[Comparison]:
    for name, apart, times in (("separable", 7.0, 5), ("overlapping", 3.5, 1)):  # a short fit is noisier
        yield _fit(name, *gaussian_classes(FIT_ROWS + TEST_ROWS, 3, apart, 25), times * repeats)


def fit_log(repeats: int) -> Iterator[Comparison]:
    [log] = sofc.simulate([sofc.paper_scenario(seed=0)])
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(log.times >= 300_000))[
        : FIT_ROWS + TEST_ROWS
    ]
    codes = np.unique(log.labels[chosen], return_inverse=True)[1]
    yield _fit("simulated SOFC log", log.values[chosen], codes, repeats)


def _fit(name: str, rows: Floats, codes: Ints, repeats: int) -> Comparison:
    ours = make_pipeline(MinMaxScaler(), PCA(6), OneAgainstRestSVM(1, 1))
    peer = make_pipeline(MinMaxScaler(), PCA(6), OneVsRestClassifier(SVC(C=1, gamma=1)))
    train = rows[:FIT_ROWS], codes[:FIT_ROWS]
    seconds = alternate(lambda: ours.fit(*train), lambda: peer.fit(*train), repeats)
    same = float(np.mean(ours.predict(rows[FIT_ROWS:]) == peer.predict(rows[FIT_ROWS:])))
    if same < 0.999:
        raise click.ClickException(f"{name}: only {same:.2%} of the predictions equal scikit-learn's")
    note = f"{ours[-1].support_count_} support vectors, {same:.3%} the same predictions"
    return Comparison(f"PCA+SVM fit, {name}", "scikit-learn", "s", *seconds, 4, note)


def search(repeats: int) -> Iterator[Comparison]:
    rows, codes = gaussian_classes(1500, 5, 3.0, 40)
    rows = CommonScale().fit_transform(rows)
    colony = BeeColonySearch(max_rows=len(rows), refit=False)
    folds = [(split.train, split.held_out) for split in make_splits(codes, max_rows=len(rows))]
    scores = {}

    def peer() -> None:
        # Only the distinct candidates: the peer is not charged for the colony's revisits.
        for C, gamma in colony.scores_:
            model = OneVsRestClassifier(SVC(C=C, gamma=gamma))
            scores[C, gamma] = cross_val_score(model, rows, codes, cv=folds).mean()

    seconds = alternate(lambda: colony.fit(rows, codes), peer, repeats)
    gap = statistics.median(abs(score - colony.scores_[candidate]) for candidate, score in scores.items())
    note = f"{len(scores)} candidates, whose scores differ by a median of {gap:.2%}"
    yield Comparison("Bee-colony search", "cross_val_score", "s", *seconds, 3, note)
