"""The papers' own methods, one raw sample at a time, on the runs that fcwatch is scored on."""

from dataclasses import replace

import numpy as np
from sklearn.metrics import f1_score

from benchmarks.accuracy.common import Row
from trainer.papers.raw import fit_paper_method

_TRAINING_SAMPLES = 10_000  # the PEMFC paper's 670 would be unfair on random loads


def paper_method(fleet, scenarios, runs, grace):
    """Trained on the nominal unit with the same faults and other loads; the papers calibrate nothing."""
    plant = fleet.model.profile.name
    lessons = fleet.simulate(
        [replace(scenario, seed=fleet.seed(), unit_seed=None) for scenario in scenarios[:40]]
    )
    pipeline = fit_paper_method(plant, lessons, seed=0, size=_TRAINING_SAMPLES).pipeline
    truth, guesses = [], []
    for scenario, run in zip(scenarios, runs, strict=True):
        since = run.times - min(fault.onset for fault in scenario.faults)
        rows = np.flatnonzero((since < 0) | (since >= grace))[::20]
        truth.append(run.labels[rows])
        guesses.append(pipeline.predict(run.values[rows]))
    truth, guesses = np.concatenate(truth), np.concatenate(guesses)
    test = f"{plant.upper()}, the paper's method on the same runs"
    yield Row(test, "accuracy, %", 100 * np.mean(truth == guesses))
    yield Row(test, "macro F1", f1_score(truth, guesses, average="macro"))
