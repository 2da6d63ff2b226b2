"""The runs that a model learns from."""

from dataclasses import dataclass

import numpy as np

from fcwatch.arrays import Flags, Floats, Labels


@dataclass(frozen=True, eq=False)
class Case:
    """One run. A row with an empty label teaches nothing."""

    name: str
    times: Floats
    values: Floats
    labels: Labels
    healthy_run: "Case | None" = None
    """Calibrates this run's unit. Runs without one are of the unit that the baseline describes."""
    faint: Flags | None = None
    """Rows whose label is true but does not show yet, and so teaches nothing."""


def labels_in(case: Case) -> set[str]:
    changed = np.append(True, case.labels[1:] != case.labels[:-1])
    return set(case.labels[changed].tolist()) - {""}


@dataclass(frozen=True)
class Studies:
    """Experiments that take a simulator. Each repeats the first `healthy` runs with one thing changed, so
    that their difference shows that cause alone, free of noise and of the baseline's own error."""

    healthy: list[Case]
    """Of the nominal unit, with little noise."""
    noisy: list[Case]
    """With the usual noise."""
    drifting: list[Case]
    faulty: dict[str, list[Case]]
    """For each fault, runs that have it throughout, at one size."""
    units: list[list[Case]]
    """For each of many other units, its runs."""


@dataclass(frozen=True)
class Split:
    training: list[Case]
    validation: list[Case]
    """Chooses thresholds and holds."""
    test: list[Case]
    """Gives the reported scores, and nothing else."""
    studies: Studies | None = None
