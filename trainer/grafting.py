"""More examples of a fault that the logs show only a few times.

One episode has one size, one load, and whatever else was wrong at the time. A model that saw only that would
call the next one `anomaly`. So the change that the fault made in the residuals is added, at other sizes, to
healthy stretches at other loads. Grafts are made from training rows, and only training sees them.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from agent.offline.tally import stretches_of
from fcwatch.arrays import Floats
from fcwatch.features.extractor import Extractor
from fcwatch.profile import HEALTHY, STOPPED, Profile
from trainer.baseline import fit_baseline
from trainer.cases import Case
from trainer.course import Course
from trainer.recipe import draft_recipe

_ENOUGH_EPISODES = 4
_GRAFTS = 40  # of each fault
_SIZES = (0.35, 2.0)  # times the size seen
_SUDDEN = 10  # usual changes, so that the smallest graft still stands out
_LENGTH = 5  # of the longest window
_LAGS = 2  # of the slowest lag go before each graft, unlabelled, so that the lags settle


def grafts(profile: Profile, cases: list[Case], seed: int) -> list[Case]:
    draft = draft_recipe(profile, cases, "residual")
    course = Course(Extractor(profile, draft))
    parts = [part for case in cases for part in course.passages(case)]
    baseline = fit_baseline(profile, draft, parts, logged=True)
    extractor = Extractor(profile, replace(draft, baseline=baseline))
    changes = defaultdict(list)
    usual = _usual_change(extractor, course, cases)
    for fault, change in _changes(extractor, course, cases):
        # A fault that creeps in looks healthy at first, and its grafts would teach false alarms.
        if (np.abs(np.nan_to_num(change[: extractor.windows.history]).mean(axis=0)) > _SUDDEN * usual).any():
            changes[fault].append(change)
    window = extractor.windows.history * profile.hop_seconds
    hosts = [
        (case, time)
        for case in cases
        for start, end in stretches_of(case.labels)
        if case.labels[start] == HEALTHY
        for time in np.arange(case.times[start] + window, case.times[end - 1] - _LENGTH * window, window)
    ]
    random, made = np.random.default_rng([seed, 3]), []
    for fault, seen in changes.items():
        for index in range(_GRAFTS if hosts and len(seen) < _ENOUGH_EPISODES else 0):
            change = seen[index % len(seen)] * np.exp(random.uniform(*np.log(_SIZES)))
            made.append(_graft(extractor, *hosts[random.integers(len(hosts))], fault, change))
    return made


def _usual_change(extractor: Extractor, course: Course, cases: list[Case]) -> Floats:
    """How far each healthy residual moves from one longest window to the next, as a root mean square."""
    window, steps = extractor.windows.history, [np.zeros((0, len(extractor.outputs)))]
    for _, part, memory in course.walk(extractor, cases):
        residuals = extractor.residuals(part.blocks, memory)[2][0, part.healthy]
        whole = residuals[: len(residuals) // window * window].reshape(-1, window, residuals.shape[1])
        steps.append(np.diff(whole.mean(axis=1), axis=0))
    moves = np.concatenate(steps)
    usual: Floats = np.sqrt((moves**2).mean(axis=0)) if len(moves) else np.full(moves.shape[1], np.inf)
    return usual


def _changes(extractor: Extractor, course: Course, cases: list[Case]) -> Iterator[tuple[str, Floats]]:
    """Each onset's fault, and the [hop, output] residuals after it less their mean just before it."""
    window, quiet = extractor.windows.history, ("", STOPPED, *extractor.profile.states)
    for _, part, memory in course.walk(extractor, cases):
        residuals = extractor.residuals(part.blocks, memory)[2][0]
        good = part.blocks.weights[0] > 0
        for start, end in stretches_of(part.labels):
            before = slice(start - window, start)
            if (
                start >= window
                and part.labels[start] not in quiet
                and part.labels[start - 1]
                and good[before].all()
            ):
                after = slice(start, min(end, start + _LENGTH * window))
                change = residuals[after] - residuals[before].mean(axis=0)
                yield str(part.labels[start]), np.where(good[after, None], change, np.nan)


def _graft(extractor: Extractor, host: Case, onset: float, fault: str, change: Floats) -> Case:
    profile = extractor.profile
    hops = np.floor((host.times - onset) / profile.hop_seconds)
    lead = extractor.windows.history + profile.hops(_LAGS * max(profile.lags, default=0) + profile.settle)
    rows = (hops >= -lead) & (hops < len(change))
    hops, values = hops[rows].astype(np.int64), host.values[rows]
    values[np.ix_(hops >= 0, extractor.outputs)] += change[hops[hops >= 0]]
    return Case(f"{fault} grafted onto {host.name}", host.times[rows], values, np.where(hops >= 0, fault, ""))
