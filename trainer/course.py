"""The runs' way through the feature code, in blocks, with their labels."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from fcwatch.arrays import Flags, Floats, Ints, Labels
from fcwatch.features.extractor import Blocks, Extractor
from fcwatch.features.learning import fit_correction
from fcwatch.features.pieces import all_blocks
from fcwatch.features.recipe import Calibration, Memory
from fcwatch.features.sensors import NEVER
from fcwatch.features.streams import since
from fcwatch.features.timeline import on_grid
from fcwatch.profile import HEALTHY
from trainer.cases import Case


@dataclass(frozen=True)
class Passage:
    """One unbroken stretch of a case. Arrays here are [block]."""

    blocks: Blocks
    labels: Labels
    certain: Flags
    """The label is known, and not faint."""
    clear: Flags
    """Certain, with the shortest window wholly within the label."""
    age: Ints
    """Hops since the label last changed."""

    @property
    def sound(self) -> Flags:
        """Clear, with the plant running and every sensor working."""
        return np.asarray(self.clear & (self.blocks.weights[0] > 0) & self.blocks.usable[0].all(axis=1))

    @property
    def healthy(self) -> Flags:
        return np.asarray(self.sound & (self.labels == HEALTHY))


class Course:
    """Screens each run once. Its blocks depend only on the sensor limits and the inputs' ranges, so they
    serve every later draft of the recipe."""

    def __init__(self, draft: Extractor) -> None:
        self._draft = draft
        self._passages: dict[Case, list[Passage]] = {}

    def passages(self, case: Case) -> list[Passage]:
        if case not in self._passages:
            self._passages[case] = list(self._cut(case))
        return self._passages[case]

    def forget(self, cases: Iterable[Case]) -> None:
        for case in cases:
            del self._passages[case]

    def calibration(self, extractor: Extractor, run: Case) -> tuple[Calibration, Floats]:
        """A healthy run's calibration, and its mean residuals before it."""
        correction, offset = fit_correction(extractor, [part.blocks for part in self.passages(run)])
        seconds = float(np.ptp(run.times))
        return Calibration(correction.tolist(), extractor.recipe.sensors, run.name, seconds), offset

    def walk(self, extractor: Extractor, cases: Iterable[Case]) -> Iterator[tuple[Case, Passage, Memory]]:
        """Every passage, with the blank memory of its calibrated unit."""
        calibrations: dict[Case | None, Calibration | None] = {None: None}
        for case in cases:
            if case.healthy_run and case.healthy_run not in calibrations:
                calibrations[case.healthy_run] = self.calibration(extractor, case.healthy_run)[0]
            for part in self.passages(case):
                yield case, part, extractor.new_memory(calibrations[case.healthy_run])

    def _cut(self, case: Case) -> Iterator[Passage]:
        profile = self._draft.profile
        for readings, samples in on_grid(profile, case.times, case.values):
            blocks = all_blocks(self._draft, readings, self._draft.new_memory())
            if (
                self._draft.recipe.kind != "raw"
            ):  # hours of blocks are kept, so drop what training never reads
                blocks.latest = blocks.readings
            blocks.problems = blocks.problems[..., :0].copy()
            ends = samples[profile.hop_rows - 1 :: profile.hop_rows]
            labels = case.labels[ends].astype(str)
            age = since(np.append(False, labels[1:] != labels[:-1])[None], np.array([NEVER]))[0]
            certain = (labels != "") & (True if case.faint is None else ~case.faint[ends])
            yield Passage(blocks, labels, certain, certain & (age >= profile.window_hops - 1), age)
