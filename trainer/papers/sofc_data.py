"""The logs behind the SOFC paper's experiment, and the samples drawn from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fcwatch.arrays import Floats, Ints, Labels
from fcwatch.errors import InputError
from fcwatch.logs.options import LogOptions
from fcwatch.logs.reader import read_whole
from fcwatch.profile import HEALTHY, STOPPED, Profile
from simulator_bridge.scenario import Fault, Run
from simulator_bridge.sofc import CARBON, RUPTURE, Scenario, paper_scenario, simulate

# The paper's Table 3: training and test samples. A user's other faults get as many as healthy.
_QUOTAS = {HEALTHY: (45_000, 5_000), CARBON: (60_000, 6_000), RUPTURE: (35_000, 5_000)}
_LEFT_OUT = ("", "starting", STOPPED)
_FEWEST_ROWS = 20  # of a state
_WARM_UP = 600  # s at the start of a separate run that no method is scored on


@dataclass(frozen=True)
class Logs:
    description: str
    main: Run
    separate: list[Run]


@dataclass(frozen=True)
class Draw:
    """The samples `at` some rows of a run. `series` is the whole run, with its gaps filled."""

    run: Run
    series: Floats
    at: Ints

    @property
    def labels(self) -> Labels:
        return self.run.labels[self.at]


def simulated_logs(seed: int) -> Logs:
    """The paper's timeline, and 18 runs of two hours on the same unit with loads and faults of their own."""
    carbon, rupture = Fault(CARBON, onset=600, ramp=1800), Fault(RUPTURE, onset=3600)
    faults = 6 * [()] + 6 * [(carbon,)] + 3 * [(rupture,)] + 3 * [(carbon, rupture)]
    run_seeds = np.random.default_rng([seed, 4]).integers(2**32, size=len(faults)).tolist()
    others = [Scenario(run_seed, 7200, fault) for run_seed, fault in zip(run_seeds, faults, strict=True)]
    main, *separate = simulate([paper_scenario(seed), *others])
    return Logs("the simulated 630,000 s SOFC log, and 18 simulated separate runs", main, separate)


def recorded_logs(sources: Sequence[tuple[Path, Path | None]], profile: Profile, options: LogOptions) -> Logs:
    """Read (log, labels) pairs. The first is the main log."""
    main, *separate = (_read(path, labels, profile, options) for path, labels in sources)
    states = _states(main.labels)
    if len(states) < 2:
        raise InputError(
            f"{sources[0][0]}: comparing classifiers needs two states with {_FEWEST_ROWS} labelled rows or "
            f"more, start-up and stops aside, and this log has {', '.join(states) or 'none'}; label a fault"
        )
    for (path, _), run in zip(sources[1:], separate, strict=True):
        if not np.isin(_scored_labels(run), states).any():
            raise InputError(
                f"{path}: no row after its first {_WARM_UP} s is labelled {' or '.join(states)}; "
                "give a longer run, with the main log's labels"
            )
    return Logs(", ".join(path.name for path, _ in sources), main, separate)


def _read(path: Path, labels: Path | None, profile: Profile, options: LogOptions) -> Run:
    log = read_whole(path, profile, labels=labels, options=options, progress="Reading")
    if log.labels is None:
        raise InputError(f"{path}: the log has no labels; add a label column, or give a file of labels")
    for name, readings in zip(profile.signals, log.values.T, strict=True):
        if not np.isfinite(readings).any():
            raise InputError(f"{path}: {name} has no values, and the paper's methods need every signal")
    return Run(log.times, log.values, log.labels)


def draw_split(logs: Logs, share: float, rng: np.random.Generator) -> tuple[Draw, Draw]:
    """The paper's random split of one log, with `share` of its rows."""
    train, test = [], []
    for state in _states(logs.main.labels):
        learnt, judged = _quota(state, share)
        drawn = rng.permutation(np.flatnonzero(logs.main.labels == state))[: learnt + judged]
        cut = len(drawn) * learnt // (learnt + judged)
        train.append(drawn[:cut])
        test.append(drawn[cut:])
    series = _filled(logs.main.values)
    return Draw(logs.main, series, np.concatenate(train)), Draw(logs.main, series, np.concatenate(test))


def draw_separate(runs: list[Run], learnt: Labels, share: float, rng: np.random.Generator) -> list[Draw]:
    """As many samples of each learnt state as the paper tests on, from all the runs together."""
    if not runs:
        return []
    labels = np.concatenate([_scored_labels(run) for run in runs])
    drawn = np.zeros(len(labels), bool)
    for state in np.unique(learnt):
        drawn[rng.permutation(np.flatnonzero(labels == state))[: _quota(state, share)[1]]] = True
    parts = np.split(drawn, np.cumsum([len(run.times) for run in runs])[:-1])
    pairs = zip(runs, parts, strict=True)
    return [Draw(run, _filled(run.values), np.flatnonzero(part)) for run, part in pairs if part.any()]


def _states(labels: Labels) -> list[str]:
    names, counts = np.unique(labels, return_counts=True)
    return [name for name in names[counts >= _FEWEST_ROWS].tolist() if name not in _LEFT_OUT]


def _scored_labels(run: Run) -> Labels:
    return np.where(run.times >= run.times[0] + _WARM_UP, run.labels, "")


def _quota(state: str, share: float) -> tuple[int, int]:
    train, test = _QUOTAS.get(state, _QUOTAS[HEALTHY])
    return round(share * train), round(share * test)


def _filled(values: Floats) -> Floats:
    missing = ~np.isfinite(values)
    series = values.copy() if missing.any() else values
    for column in np.flatnonzero(missing.any(axis=0)):
        gaps, known = np.flatnonzero(missing[:, column]), np.flatnonzero(~missing[:, column])
        series[gaps, column] = np.interp(gaps, known, values[known, column])
    return series
