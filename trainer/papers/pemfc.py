"""Tables 3-6 of "Research on the Fault Diagnosis of a Polymer Electrolyte Membrane Fuel Cell System"."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from sklearn.preprocessing import MinMaxScaler

from agent.core.recording import Recording
from fcwatch.arrays import Flags, Floats, Labels
from fcwatch.model import Model
from fcwatch.profile import HEALTHY
from fcwatch.progress import progress_bar
from simulator_bridge.pemfc import FAULTS, Scenario, simulate
from simulator_bridge.pemfc.load import STANDARD_STEPS
from simulator_bridge.scenario import Fault, Run
from trainer.methods.colony import Optimum, bee_colony, svm_parameters
from trainer.methods.filters import class_filter, literal_filter
from trainer.methods.sampling import encode
from trainer.methods.svm import OneAgainstRestSVM
from trainer.methods.trials import Trials, make_splits
from trainer.papers.published import PEMFC
from trainer.papers.results import Column, Reproduction, Tally
from trainer.papers.rivals import missing_package, rival_search

Filter = Literal["none", "best 90%", "literal"]
Search = Literal["GA", "PSO", "ABC"]

STATES = (HEALTHY, *FAULTS)  # the paper's Fault0 to Fault4
DEFAULT = "fcwatch default"
METHODS: dict[str, tuple[Filter, Search]] = {
    "GA-SVM": ("none", "GA"),
    "PSO-SVM": ("none", "PSO"),
    "ABC-SVM": ("none", "ABC"),
    "PFCM-ABC-SVM": ("best 90%", "ABC"),
    "PFCM-ABC-SVM, literal": ("literal", "ABC"),
}
_MEASURES = {"test": "Test %", "train": "Training %", "C": "C", "g": "g", "kept": "Kept %"}
_TRAIN, _TEST = 134, 67  # of each state: 670 and 335 in all
_BOUNDS = np.log10([(0.01, 100), (0.01, 100)])
_DURATION = 120  # s
_WARM_UP = 30  # s at the start of a test run that no method is scored on: fcwatch's windows are filling

_READINGS = [
    "Noise: the variance is in each signal's own unit (A, V, rad/s, Pa).",
    "Load: Pukrushpan's 30 s staircase of 100-320 A, repeated for 120 s and sampled at 10 Hz, once for each "
    "state. Each fault is 10% and there from the start.",
    "The 90% filter: PFCM-ABC-SVM keeps each state's best 90% by membership × typicality. The literal row "
    "keeps the samples whose membership and typicality both reach 0.9 in one of five clusters.",
    "Paper's protocol: mapminmax and the filter see the whole data set; then 134 training and 67 test "
    "samples are drawn from each state, or two thirds and one third of what the filter left.",
    "Searches: each gets the same number of evaluations, on log C and log g within [0.01, 100], scored by "
    "three-fold cross-validation on the training samples. GA and PSO are NiaPy's, with 20 individuals. "
    "The SVM is one against the rest.",
    "Separate runs: each method is fitted again, on 670 samples of runs with random loads of 100-300 A, "
    "filtering only those. It is tested on every sample after 30 s of other runs with other loads.",
    "fcwatch default: the model is not fitted again or calibrated for this noise. It is scored on the same "
    "samples, and anomaly or no_verdict counts as wrong.",
]
_SETTLED = "Settled: the paper's protocol draws no sample from the first second after a load step."


@dataclass(frozen=True)
class Samples:
    values: Floats
    labels: Labels

    @classmethod
    def of(cls, runs: Sequence[Run], start: float = 0.0) -> "Samples":
        late = np.concatenate([run.times >= start for run in runs])
        return cls(np.vstack([r.values for r in runs])[late], np.concatenate([r.labels for r in runs])[late])


@dataclass(frozen=True)
class Attempt:
    """One method on one data set."""

    optimum: Optimum
    scores: dict[str, float]
    truth: Labels
    diagnoses: Labels
    kept: Flags


@dataclass
class Exhibits:
    """The first seed under the paper's protocol, by variance, for the figures."""

    runs: dict[float, list[Run]] = field(default_factory=dict)
    attempts: dict[float, dict[str, Attempt]] = field(default_factory=dict)


def reproduce_pemfc(
    model: Model, seeds: list[int], *, quick: bool, settled: bool = False
) -> tuple[Reproduction, Exhibits]:
    """With `settled`, the paper's protocol draws no sample from the first second after a load step."""
    tallies: dict[tuple[float, str], Tally] = defaultdict(Tally)
    exhibits = Exhibits()
    no_rivals = missing_package("niapy")
    methods = [name for name, (_, search) in METHODS.items() if search == "ABC" or not no_rivals]
    with progress_bar("Reproducing", 2 * len(seeds) * len(PEMFC) * len(methods), "fits") as bar:
        for seed in seeds:
            for variance, (paper, training, test) in _simulate(seed, 1 if quick else 4).items():
                unseen = Samples.of(test, _WARM_UP)
                jobs: list[tuple[Column, list[Run], Samples | None]] = [
                    ("paper_protocol", paper, None),
                    ("separate_runs", training, unseen),
                ]
                for column, runs, given in jobs:
                    attempts = {}
                    samples = Samples.of(runs)
                    drawable = (
                        _settled(runs) if settled and given is None else np.ones(len(samples.labels), bool)
                    )
                    for name, attempt in _attempts(methods, samples, drawable, given, seed, quick):
                        tallies[variance, name].add(column, attempt.scores, attempt.truth, attempt.diagnoses)
                        attempts[name] = attempt
                        bar.update()
                    exhibits.runs.setdefault(variance, runs)
                    exhibits.attempts.setdefault(variance, attempts)
                diagnoses = np.concatenate(
                    [Recording(model).feed(r.times, r.values).diagnoses[r.times >= _WARM_UP] for r in test]
                )
                scores = {"test": _accuracy(unseen.labels, diagnoses)}
                tallies[variance, DEFAULT].add("separate_runs", scores, unseen.labels, diagnoses)

    rows = []
    for number, (variance, published) in enumerate(PEMFC.items(), 3):
        for name in (*METHODS, DEFAULT):
            tally = tallies[variance, name]
            tally.missing = None if name in (*methods, DEFAULT) else no_rivals
            rows.append(tally.row(f"Table {number}: noise variance {variance}", name, published.get(name)))
    found = Reproduction(
        paper="pemfc",
        data="the simulated PEMFC plant",
        quick=quick,
        seeds=seeds,
        measures=_MEASURES,
        rows=rows,
        readings=[*_READINGS, _SETTLED] if settled else _READINGS,
    )
    return found, exhibits


def _simulate(seed: int, repeats: int) -> dict[float, tuple[list[Run], list[Run], list[Run]]]:
    """For each variance: the paper's runs, then training and test runs with loads of their own."""
    faults = [(), *((Fault(name, onset=0, size=0.1),) for name in FAULTS)]
    loads: list[Literal["standard", "random"]] = ["random"] * (1 + 2 * repeats)
    loads[0] = "standard"
    # The variances share their seeds, so that the tables differ by the size of the noise alone.
    run_seeds = np.random.default_rng([seed, 3]).integers(2**32, size=(len(loads), len(faults))).tolist()
    scenarios = [
        Scenario(run_seed, _DURATION, fault, load=load, variance=variance)
        for variance in PEMFC
        for load, load_seeds in zip(loads, run_seeds, strict=True)
        for fault, run_seed in zip(faults, load_seeds, strict=True)
    ]
    runs = iter(simulate(scenarios))

    def take(sets: int) -> list[Run]:
        return [next(runs) for _ in range(sets * len(faults))]

    return {variance: (take(1), take(repeats), take(repeats)) for variance in PEMFC}


def _attempts(
    methods: list[str], samples: Samples, drawable: Flags, unseen: Samples | None, seed: int, quick: bool
) -> Iterator[tuple[str, Attempt]]:
    """Fit each method. With no `unseen` samples, the test set is drawn from the filtered data too."""
    scaler = MinMaxScaler((-1, 1)).fit(samples.values)
    rows = scaler.transform(samples.values)
    for kind in dict.fromkeys(METHODS[name][0] for name in methods):
        kept = _filter(kind, rows, samples.labels, seed)
        train, test = _draw(samples.labels, kept & drawable, np.random.default_rng(seed))
        if len(set(samples.labels[train])) < 2:
            continue  # the literal filter left nothing to tell apart
        codes = encode(samples.labels[train])
        trials = Trials(
            rows[train], codes, make_splits(codes)
        )  # shared: searches revisit one another's points
        test_rows = rows[test] if unseen is None else scaler.transform(unseen.values)
        truth = samples.labels[test] if unseen is None else unseen.labels
        for name in (name for name in methods if METHODS[name][0] == kind):
            optimum, C, gamma = _search(METHODS[name][1], trials, seed, quick)
            svm = OneAgainstRestSVM(C, gamma).fit(rows[train], samples.labels[train])
            diagnoses = svm.predict(test_rows)
            scores = {
                "test": _accuracy(truth, diagnoses),
                "train": _accuracy(samples.labels[train], svm.predict(rows[train])),
                "C": C,
                "g": gamma,
                "kept": 100 * float(kept.mean()),
            }
            yield name, Attempt(optimum, scores, truth, diagnoses, kept)


def _settled(runs: list[Run]) -> Flags:
    times, cycle = np.concatenate([run.times for run in runs]), STANDARD_STEPS[-1][0]
    return np.asarray(np.min([(times - at) % cycle for at, _ in STANDARD_STEPS], axis=0) >= 1.0)


def _filter(kind: Filter, rows: Floats, labels: Labels, seed: int) -> Flags:
    if kind == "literal":
        return literal_filter(rows, len(STATES), seed=seed)
    if kind == "best 90%":
        return class_filter(rows, encode(labels), only_contradicted=False, seed=seed)
    return np.ones(len(rows), bool)


def _draw(labels: Labels, kept: Flags, rng: np.random.Generator) -> tuple[list[int], list[int]]:
    train, test = [], []
    for state in STATES:
        drawn = rng.permutation(np.flatnonzero(kept & (labels == state)))[: _TRAIN + _TEST].tolist()
        if len(drawn) >= 5:  # three to cross-validate and two to test
            cut = len(drawn) * _TRAIN // (_TRAIN + _TEST)
            train += drawn[:cut]
            test += drawn[cut:]
    return train, test


def _search(search: Search, trials: Trials, seed: int, quick: bool) -> tuple[Optimum, float, float]:
    iterations, steps_per_decade = (2, 1) if quick else (10, 4)

    def error(point: Floats) -> float:
        return trials(*svm_parameters(point, steps_per_decade)).error

    if search == "ABC":
        optimum = bee_colony(error, _BOUNDS, iterations=iterations, seed=seed)
    else:
        optimum = rival_search(search, error, _BOUNDS, evaluations=10 + 20 * iterations, seed=seed)
    return optimum, *svm_parameters(optimum.point, steps_per_decade)


def _accuracy(truth: Labels, diagnoses: Labels) -> float:
    return 100 * float(np.mean(truth == diagnoses))
