"""The runs that a model learns from, and their way through the feature code."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fcwatch.arrays import Flags, Floats, Labels
from fcwatch.features.extractor import Blocks, Extractor
from fcwatch.features.learning import fit_correction
from fcwatch.features.recipe import Calibration, Memory
from fcwatch.features.streams import since
from fcwatch.features.timeline import on_grid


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


Calibrations = dict[Case | None, Calibration | None]


@dataclass(frozen=True)
class Studies:
    """Experiments on one nominal unit that only a simulator allows: one cause at a time, with little noise."""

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


@dataclass(frozen=True)
class Passage:
    """One unbroken stretch of a case, in blocks. Arrays here are [block]."""

    blocks: Blocks
    memory: Memory
    labels: Labels
    clear: Flags
    """The shortest window lies wholly within one label."""
    certain: Flags
    """The label is known, and not faint."""
    age: Floats
    """Hops since the label last changed."""


def passages(extractor: Extractor, case: Case, calibration: Calibration | None = None) -> Iterator[Passage]:
    profile = extractor.profile
    for readings, samples in on_grid(profile, case.times, case.values):
        memory = extractor.new_memory(calibration)
        blocks = extractor.blocks(readings[None], memory)
        ends = samples[profile.hop_rows - 1 :: profile.hop_rows]
        labels = case.labels[ends]
        changed = np.append(False, labels[1:] != labels[:-1])
        age = since(changed[None], np.array([10**9]))[0]
        certain = (labels != "") & (True if case.faint is None else ~case.faint[ends])
        yield Passage(blocks, memory, labels, certain & (age >= profile.window_hops - 1), certain, age)


def calibrate_units(extractor: Extractor, cases: list[Case]) -> tuple[Calibrations, Floats]:
    """A calibration for each healthy run that the cases name, and each such unit's mean residuals."""
    calibrations: Calibrations = {None: None}
    offsets = []
    for run in (case.healthy_run for case in cases):
        if run is not None and run not in calibrations:
            correction, offset = fit_correction(extractor, [part.blocks for part in passages(extractor, run)])
            seconds = float(np.ptp(run.times))
            calibrations[run] = Calibration(correction.tolist(), extractor.recipe.sensors, run.name, seconds)
            offsets.append(offset)
    return calibrations, np.array(offsets)
