"""The simulated SOFC runs that the shipped model learns from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simulator_bridge.scenario import Fault, Run, Stop
from simulator_bridge.sofc import CARBON, RUPTURE, Scenario, simulate
from trainer.cases import Case, Split
from trainer.curriculum import draw_seed

_DURATION = 14_400  # s; a cold start and an hour more
_CALIBRATION = 7200  # s
_UNITS = 48  # for training; validation and test have half as many together, of their own
_RUNS_A_UNIT = 4
_THERMOCOUPLES = (5, 23), (10, 16)  # columns: all, and the exchangers', which are hardest to do without
_CURRENT = 23  # column
_NOMINAL_RUNS = 90


def _scenario(random: np.random.Generator, unit: int | None, healthy: bool) -> Scenario:
    """Either fault or both, in any order; hot and cold starts; stops; too little water."""
    start = random.choice(["hot", "cold", "restart"], p=(0.55, 0.3, 0.15))
    faults = []
    carbon, rupture = (
        (False, False) if healthy else [(1, 0), (0, 1), (1, 1)][random.choice(3, p=(0.35, 0.35, 0.3))]
    )
    if carbon and (start == "hot" or rupture):
        faults.append(
            Fault(
                CARBON,
                random.uniform(0, 8000),
                random.uniform(0.12, 0.9),
                max(0, random.uniform(-1000, 4000)),
            )
        )
    if rupture:
        faults.append(Fault(RUPTURE, random.uniform(1000, 13_500)))
    return Scenario(
        seed=draw_seed(random),
        duration=_DURATION,
        faults=tuple(faults),
        stops=(Stop(random.uniform(500, 3000), random.uniform(200, 5000)),) if start == "restart" else (),
        unit_seed=unit,
        start="cold" if start == "cold" else "hot",
        ratio=random.uniform(1.5, 4) if random.random() < 0.25 else None,
    )


def _case(scenario: Scenario, run: Run, healthy_run: Case | None) -> Case:
    # Carbon that is forming but below its label's threshold is neither one class nor the other, and a
    # deposit shows only once the reformer's temperatures have followed it.
    faint = np.zeros(len(run.times), dtype=np.bool_)
    for fault in scenario.faults:
        if fault.name == CARBON:
            labelled = np.flatnonzero(run.labels == CARBON)
            end = run.times[labelled[0]] + 100 if len(labelled) else np.inf
            heating = scenario.start == "cold" or bool(scenario.stops)
            faint = (run.times >= fault.onset) & ((run.times < end) | heating) & (run.labels != RUPTURE)
    return Case(f"simulated run {scenario.seed}", run.times, run.values, run.labels, healthy_run, faint)


def _disturbed(case: Case, random: np.random.Generator) -> Case:
    """Some runs lose a thermocouple; some have gaps, mostly as the load moves."""
    values, times = case.values, case.times
    if random.random() < 0.5:
        values = values.copy()
        values[random.integers(len(times) // 2) :, random.integers(*_THERMOCOUPLES[random.integers(2)])] = (
            np.nan
        )
    moved = np.abs(case.values[60:, _CURRENT] - case.values[:-60, _CURRENT]) ** 2
    for at in random.choice(len(moved), random.integers(5), p=moved / moved.sum()) + 60:
        times = times + 600 * (case.times > at)
    return replace(case, times=times, values=values)


def sofc_runs(seed: int) -> Split:
    random = np.random.default_rng([seed, 2])
    units = [draw_seed(random) for _ in range(_UNITS * 3 // 2)]
    calibration = [Scenario(unit, _CALIBRATION, unit_seed=unit) for unit in units]
    healthy_runs = {
        s.unit_seed: _case(s, run, None) for s, run in zip(calibration, simulate(calibration), strict=True)
    }
    scenarios = [_scenario(random, None, index < 0.7 * _NOMINAL_RUNS) for index in range(_NOMINAL_RUNS)]
    scenarios += [_scenario(random, unit, index == 0) for unit in units for index in range(_RUNS_A_UNIT)]
    slow = [
        Scenario(
            draw_seed(random), 50_000, unit_seed=unit, start="cold", start_up=random.uniform(20_000, 48_000)
        )
        for unit in [None] * 4 + units[::9]
    ]
    cases: dict[int | None, list[Case]] = {}
    for scenario, run in zip(scenarios + slow, simulate(scenarios) + simulate(slow), strict=True):
        case = _case(scenario, run, healthy_runs.get(scenario.unit_seed))
        cases.setdefault(scenario.unit_seed, []).append(
            _disturbed(case, random) if scenario.unit_seed in units[: -_UNITS // 8] else case
        )

    def of(chosen: Sequence[int | None]) -> list[Case]:
        return [case for unit in chosen for case in cases[unit]]

    return Split(of([None, *units[:_UNITS]]), of(units[_UNITS : -_UNITS // 8]), of(units[-_UNITS // 8 :]))
