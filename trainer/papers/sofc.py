"""Table 4 of the SOFC paper: SVM and three networks, with and without PCA."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from sklearn.decomposition import PCA
from sklearn.metrics import precision_recall_fscore_support
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler

from agent.core.recording import Recording
from fcwatch.arrays import Floats, Ints, Labels
from fcwatch.model import Model
from fcwatch.progress import progress_bar
from trainer.methods.grid import choose_per_class
from trainer.methods.svm import OneAgainstRestSVM
from trainer.methods.trials import make_splits
from trainer.papers.published import SOFC
from trainer.papers.results import Reproduction, Tally, spread
from trainer.papers.rivals import missing_package
from trainer.papers.sofc_data import Draw, Logs, draw_separate, draw_split

Classify = Callable[[Floats, Ints], Ints]
Learner = Literal["SVM", "BP", "LSTM", "RNN"]

DEFAULT = "fcwatch default"
COMPONENTS = 6
# Each method's learner, and how many principal components it sees (None: the signals themselves).
_METHODS: dict[str, tuple[Learner, int | None]] = {
    "SVM": ("SVM", None),
    "PCA+SVM": ("SVM", COMPONENTS),
    "BP": ("BP", None),
    "PCA+BP": ("BP", COMPONENTS),
    "LSTM": ("LSTM", 7),
    "RNN": ("RNN", 7),
}
_MEASURES = {"precision": "Precision %", "recall": "Recall %", "f1": "F1 %", "seconds": "Seconds"}
_QUICK_SHARE = 0.05  # of the paper's rows

_READINGS = [
    "Paper's protocol: 45,000 healthy, 60,000 carbon and 35,000 rupture samples train, and 5,000, 6,000 and "
    "5,000 test, all drawn at random from one log. A shorter state is split in the same proportion. "
    "Start-up and stops are left out.",
    "Cleaning: missing values are interpolated, and nothing is smoothed. Signals are scaled to [0, 1].",
    "SVM: the paper's C and σ were tuned to its own log, so each class's are chosen here by "
    "cross-validation on training samples. PCA keeps six components.",
    "Networks: BP has hidden layers of 16, 64, 256, 256, 32 and 7. The seven inputs of the LSTM (16 wide) "
    "and the RNN (8 layers of 64) are read as seven principal components, over 100 samples. They train with "
    "Adam for 10, 3 and 1 epochs, on the first seed only.",
    "Scores are means over the classes. Our seconds are CPU time to scale, search, fit and classify the test "
    "samples; the paper names no computer.",
    "Separate runs: the same fitted models classify as many samples of other runs, after their first 10 "
    "minutes.",
    "fcwatch default: the model is not fitted again or calibrated. It is scored on the same samples, and any "
    "other diagnosis, such as anomaly, counts as wrong.",
]


@dataclass(frozen=True)
class Exhibits:
    """The first seed's log and its test samples, for the figures."""

    logs: Logs
    components: Floats
    labels: Labels


def reproduce_sofc(
    model: Model, logs_for: Callable[[int], Logs], seeds: list[int], *, quick: bool
) -> tuple[Reproduction, Exhibits]:
    tallies: dict[str, Tally] = defaultdict(Tally)
    no_torch = missing_package("torch")
    share = _QUICK_SHARE if quick else 1.0
    svms = [name for name, (learner, _) in _METHODS.items() if learner == "SVM"]
    plan = {seed: list(_METHODS) if seed == seeds[0] and not no_torch else svms for seed in seeds}
    contributions = []
    with progress_bar("Reproducing", sum(map(len, plan.values())), "fits") as bar:
        for seed, names in plan.items():
            logs, rng = logs_for(seed), np.random.default_rng(seed)
            train, test = draw_split(logs, share, rng)
            separate = draw_separate(logs.separate, train.labels, share, rng)
            for name in names:
                bar.set_postfix_str(name)
                _attempt(tallies[name], *_METHODS[name], train, test, separate, seed)
                bar.update()
            if separate:
                truth = np.concatenate([draw.labels for draw in separate])
                diagnoses = np.concatenate(
                    [Recording(model).feed(d.run.times, d.run.values).diagnoses[d.at] for d in separate]
                )
                tallies[DEFAULT].add("separate_runs", _scores(truth, diagnoses), truth, diagnoses)
            reduction = _reduction(train, COMPONENTS)
            contributions.append(100 * reduction[-1].explained_variance_ratio_)
            if seed == seeds[0]:
                exhibits = Exhibits(logs, reduction.transform(test.series[test.at]), test.labels)

    for name in _METHODS.keys() - svms:
        tallies[name].missing = no_torch
    if not logs.separate:
        tallies[DEFAULT].missing = "there are no separate runs; give another labelled log with --separate"
    found = Reproduction(
        paper="sofc",
        data=logs.description,
        quick=quick,
        seeds=seeds,
        measures=_MEASURES,
        rows=[tallies[name].row("Table 4", name, SOFC.get(name)) for name in (*_METHODS, DEFAULT)],
        readings=_READINGS,
        contributions=[spread(values) for values in np.transpose(contributions).tolist()],
    )
    return found, exhibits


def _attempt(
    tally: Tally,
    learner: Learner,
    components: int | None,
    train: Draw,
    test: Draw,
    separate: Sequence[Draw],
    seed: int,
) -> None:
    fit: Callable[[Floats, Ints, Ints, int], Classify] = _fit_svm
    if learner != "SVM":
        from trainer.papers.networks import fit_network  # torch is optional, and slow to import

        fit = partial(fit_network, learner)
    classes, codes = np.unique(train.labels, return_inverse=True)
    started = time.process_time()
    reduction = _reduction(train, components)
    series = reduction.transform(train.series)
    classify = fit(series, train.at, codes, seed)
    diagnoses = classes[classify(series, test.at)]
    seconds = time.process_time() - started
    tally.add(
        "paper_protocol", _scores(test.labels, diagnoses) | {"seconds": seconds}, test.labels, diagnoses
    )
    if separate:
        truth = np.concatenate([draw.labels for draw in separate])
        diagnoses = classes[np.concatenate([classify(reduction.transform(d.series), d.at) for d in separate])]
        tally.add("separate_runs", _scores(truth, diagnoses), truth, diagnoses)


def _reduction(train: Draw, components: int | None) -> Pipeline:
    rows = train.series[train.at]
    pca = [] if components is None else [PCA(min(components, *rows.shape), svd_solver="covariance_eigh")]
    return make_pipeline(MinMaxScaler(), *pca).fit(rows)


def _fit_svm(series: Floats, at: Ints, codes: Ints, seed: int) -> Classify:
    rows = series[at]
    C, gamma = choose_per_class(rows, codes, make_splits(codes, max_rows=1000, seed=seed))
    svm = OneAgainstRestSVM(C, gamma).fit(rows, codes)
    return lambda series, at: svm.predict(series[at])


def _scores(truth: Labels, diagnoses: Labels) -> dict[str, float]:
    scores = precision_recall_fscore_support(
        truth, diagnoses, labels=np.unique(truth), average="macro", zero_division=0
    )
    return {
        key: 100 * float(score) for key, score in zip(("precision", "recall", "f1"), scores, strict=False)
    }
