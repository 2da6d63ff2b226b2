"""Deals labelled logs into training, validation and test, so that each class is in each part.

Whole runs are held out where there are enough. The other runs are cut into time blocks. A cut run goes
to every part with all of its samples, as the lags need them, but only that part's blocks keep their labels.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from agent.offline.tally import stretches_of
from fcwatch.arrays import Flags, Ints
from fcwatch.features.windows import Windows
from fcwatch.profile import HEALTHY, Profile
from fcwatch.profile_file import RESERVED_CLASSES
from trainer.cases import Case, Split, labels_in

_TRAINING, _VALIDATION, _TEST, _GAP = range(4)
_FEWEST_RUNS = 4  # of a class: two to learn from, and one for each part that is held out
_HELD_OUT = 0.2  # the share of validation, and of test
# Training has both ends of a stretch: a fault's onset, and its worst.
_BLOCKS = (_TRAINING, _VALIDATION, _TRAINING, _TEST, _TRAINING)
_MOST_ROUNDS = 4  # of those blocks in one stretch, so that each part sees many loads
_GAPS_A_BLOCK = 10


def classes_in(case: Case) -> set[str]:
    """The labels that can be taught. The agent finds the others by itself."""
    return labels_in(case) - set(RESERVED_CLASSES)


def split_runs(profile: Profile, cases: list[Case], seed: int) -> tuple[Split, str]:
    """The parts, and what was held out for the test, in words."""
    classes = {case: classes_in(case) for case in cases}
    shuffled = [cases[index] for index in np.random.default_rng(seed).permutation(len(cases))]
    runs = Counter(name for names in classes.values() for name in names)
    cut = [case for case in cases if any(runs[name] < _FEWEST_RUNS for name in classes[case])]
    whole = _deal({case: classes[case] for case in shuffled if case not in cut})
    if not all(set(runs) == set().union(*(classes[case] for case in (*part, *cut))) for part in whole):
        cut, whole = cases, [[], [], []]
    dealt = [(case, _blocks(profile, case)) for case in cut]
    training, validation, test = (
        whole[part] + [keeping(case, blocks == part) for case, blocks in dealt]
        for part in (_TRAINING, _VALIDATION, _TEST)
    )
    held_out = [f"{len(whole[_TEST])} of {len(cases)} logs"] if whole[_TEST] else []
    if cut:
        logs = cut[0].name if len(cut) == 1 else f"{len(cut)} logs"
        held_out.append(f"time blocks of {logs}, which are easier than new runs")
    return Split([taught(case) for case in training], validation, test), " and ".join(held_out)


def split_healthy(cases: list[Case]) -> Split:
    """A trial for the healthy-only model, whose alarms come from drift: the end of each log is held out."""
    training, test = [], []
    for case in cases:
        seen = (case.labels == HEALTHY).cumsum()
        early = (seen <= (1 - _HELD_OUT) * seen[-1]) & (case.labels == HEALTHY)
        training.append(keeping(case, early))
        test.append(keeping(case, ~early))
    return Split(training, [], test)


def taught(case: Case) -> Case:
    return keeping(case, ~np.isin(case.labels, RESERVED_CLASSES))


def keeping(case: Case, rows: Flags) -> Case:
    return case if rows.all() else replace(case, labels=np.where(rows, case.labels, ""))


def _deal(classes: dict[Case, set[str]]) -> list[list[Case]]:
    """Whole runs for each part. The rarest class has first pick."""
    runs = Counter(name for names in classes.values() for name in names)
    parts = [list(classes), [], []]
    for name in sorted(runs, key=lambda name: (runs[name], name)):
        for part in (parts[_TEST], parts[_VALIDATION]):
            wanted = max(1, round(_HELD_OUT * runs[name])) - sum(name in classes[case] for case in part)
            for _ in range(wanted):
                left = Counter(other for case in parts[_TRAINING] for other in classes[case])
                spare = (case for case in parts[_TRAINING] if all(left[other] > 2 for other in classes[case]))
                if case := next((case for case in spare if name in classes[case]), None):
                    parts[_TRAINING].remove(case)
                    part.append(case)
    return parts


def _blocks(profile: Profile, case: Case) -> Ints:
    """Each row's part. Between two parts lies a gap of the longest window, or a third of a short block."""
    seconds = max(float(np.median(np.diff(case.times))), 1e-9) if len(case.times) > 1 else profile.period
    window = int(np.ceil(Windows(profile).history * profile.hop_seconds / seconds))
    parts = np.full(len(case.times), _TRAINING)
    for start, end in stretches_of(case.labels):
        rounds = np.clip((end - start) // (len(_BLOCKS) * _GAPS_A_BLOCK * window), 1, _MOST_ROUNDS)
        order = _BLOCKS * int(rounds)
        edges = np.linspace(start, end, len(order) + 1).astype(int)
        for before, part, first, last in zip(order, order[1:], edges[1:], edges[2:], strict=False):
            parts[first:last] = part
            if part != before:
                parts[first : first + min(window, (last - first) // 3)] = _GAP
    return parts
