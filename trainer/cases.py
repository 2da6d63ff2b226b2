"""The runs that a model learns from."""

from dataclasses import dataclass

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


@dataclass(frozen=True)
class Studies:
    """Experiments on the nominal unit, which take a simulator: one cause at a time, with little noise."""

    healthy: list[Case]
    drifting: list[Case]
    faulty: list[list[Case]]
    """For each fault, runs that have it throughout, at one size."""
    noisy: list[Case]
    """Healthy, with the usual noise."""


@dataclass(frozen=True)
class Split:
    training: list[Case]
    validation: list[Case]
    """Chooses thresholds and holds."""
    test: list[Case]
    """Gives the reported scores, and nothing else."""
    studies: Studies | None = None
