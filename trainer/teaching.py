"""Chooses the windows that a classifier learns from: a bounded sample, rich in those near a border."""

from dataclasses import dataclass

import numpy as np

from fcwatch.arrays import Floats, Ints, Labels
from fcwatch.errors import InputError
from fcwatch.features.extractor import Extractor
from fcwatch.features.pieces import all_features
from fcwatch.profile import HEALTHY, STOPPED
from trainer.cases import Case, labels_in
from trainer.course import Course

_MOST_ROWS = 6000  # of a class; healthy gets three times as many, as false alarms hide in its tails
_ONSET_WEIGHT = 4  # how much likelier a row soon after an onset or a gap is to be taken
_NEAR_MISS_WEIGHT = 8  # and a row that looks like a fault which it is not
_VISIBLE = 4.0  # standard deviations


@dataclass(frozen=True)
class Lessons:
    """Every array is [window, ...]."""

    rows: Floats
    labels: Labels
    """Empty where a fault is too faint to teach."""
    runs: Ints


def choose_lessons(extractor: Extractor, course: Course, cases: list[Case], seed: int) -> Lessons:
    names = np.array(sorted({"", *(label for case in cases for label in labels_in(case))} - {STOPPED}))
    rows, codes, runs, weights = _windows(extractor, course, cases, names)
    if missing := set(names[1:]) - set(names[np.unique(codes)]):
        raise InputError(
            f"no whole window of a running plant is labelled {', '.join(sorted(missing))}; "
            "label a longer stretch, or shorten the profile's window"
        )
    priority, chosen = np.random.default_rng(seed).exponential(size=len(rows)) / weights, []
    for code, name in enumerate(names):
        own = np.flatnonzero(codes == code)
        chosen.append(own[priority[own].argsort()[: _MOST_ROWS * (3 if name == HEALTHY else 1)]])
    kept = np.sort(np.concatenate(chosen))
    return Lessons(rows[kept].astype(float), names[codes[kept]], runs[kept])


def _windows(
    extractor: Extractor, course: Course, cases: list[Case], names: Labels
) -> tuple[Floats, Ints, Ints, Floats]:
    """Every window that could teach: its features, its label's index in `names`, its run and its weight."""
    parts = []
    for case, part, memory in course.walk(extractor, cases):
        features = all_features(extractor, part.blocks, memory)
        early = (part.age < 4 * extractor.profile.window_hops) | (part.blocks.trust[0] < 0.4)
        shows, weights = part.clear, np.where(early, _ONSET_WEIGHT, 1.0)
        if features.strength is not None:  # a fault that is lost in the noise would blur the border
            healthy, strength = part.labels == HEALTHY, features.strength[0]
            shows = np.where(healthy, shows, part.certain & (strength > _VISIBLE))
            near_miss = healthy & (strength > _VISIBLE - 0.5) & (part.age > extractor.windows.history)
            weights[near_miss] = _NEAR_MISS_WEIGHT
        good = features.ready[0] & (shows | ~part.certain) & ~np.isin(part.labels, ["", STOPPED])
        codes = np.searchsorted(names, part.labels[good]) * part.certain[good]
        rows = features.rows[0, good].astype(np.float32)  # as the graph takes them
        parts.append((rows, codes, np.full(len(codes), cases.index(case)), weights[good]))
    rows, codes, runs, weights = (np.concatenate(column) for column in zip(*parts, strict=True))
    return rows, codes, runs, weights
