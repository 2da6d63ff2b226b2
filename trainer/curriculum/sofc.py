"""The simulated SOFC runs that the shipped model learns from."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np

from fcwatch.profile import STOPPED
from simulator_bridge.scenario import Fault, Run, Stop
from simulator_bridge.sofc import CARBON, RUPTURE, Scenario, simulate
from simulator_bridge.sofc.scenario import Exchanger
from trainer.cases import Case, Split, Studies, labels_in
from trainer.curriculum import draw_seed

_HOT, _STARTED = 10_800, 19_800  # s of a run; the second has room for a start-up and the soak after it
_CALIBRATION = 7200  # s
_UNITS = 48  # for training; validation and test have half as many together, of their own
_RUNS_A_UNIT = 4
_THERMOCOUPLES = 5, 23  # columns
_AT_LEAK: dict[Exchanger, tuple[int, ...]] = {"exhaust_air": (10, 10, 22), "fuel_air": (14,)}  # columns
_BURNER, _CURRENT = 1, 23  # columns
_ALIGHT, _LOADED = 0.1, 18  # L/min, A
_NOMINAL_RUNS = 90
_STUDIED_UNITS = 84
_BY_DURATION = attrgetter("duration")


def _scenario(random: np.random.Generator, unit: int | None, healthy: bool) -> Scenario:
    """Either fault or both, in any order; hot and cold starts; stops; too little water."""
    start = random.choice(["hot", "cold", "restart"], p=(0.45, 0.27, 0.28))
    duration = _HOT if start == "hot" else _STARTED
    carbon, rupture = (
        (False, False) if healthy else [(1, 0), (0, 1), (1, 1)][random.choice(3, p=(0.4, 0.35, 0.25))]
    )
    faults = []
    if carbon:
        onset, ramp = random.uniform(0, 0.7 * duration), max(0, random.uniform(-1000, 4000))
        faults.append(Fault(CARBON, onset, random.uniform(0.12, 0.9), ramp))
    if rupture:
        faults.append(Fault(RUPTURE, random.uniform(1000, duration - 900)))
    return Scenario(
        seed=draw_seed(random),
        duration=duration,
        faults=tuple(faults),
        stops=(Stop(random.uniform(500, 6000), random.uniform(100, 6000)),) if start == "restart" else (),
        unit_seed=unit,
        exchanger=random.choice(np.array(list(_AT_LEAK), dtype=object)),
        start="cold" if start == "cold" else "hot",
        ratio=random.uniform(1.5, 4) if random.random() < 0.25 else None,
    )


def _runs(scenarios: list[Scenario]) -> Iterator[tuple[Scenario, Run]]:
    """Simulate equally long runs together, and let each go once it is used."""
    for _, group in groupby(sorted(scenarios, key=_BY_DURATION), _BY_DURATION):
        alike = list(group)
        runs = deque(simulate(alike))
        yield from ((scenario, runs.popleft()) for scenario in alike)


def _case(scenario: Scenario, run: Run, healthy_run: Case | None) -> Case:
    # Carbon that is forming but below its label's threshold is neither one class nor the other, and a
    # deposit shows only once the reformer's temperatures have followed it.
    faint = np.zeros(len(run.times), dtype=np.bool_)
    for fault in scenario.faults:
        if fault.name == CARBON:
            labelled = np.flatnonzero(run.labels == CARBON)
            end = run.times[labelled[0]] + 100 if len(labelled) else np.inf
            faint = (run.times >= fault.onset) & (run.times < end) & (run.labels != RUPTURE)
    values: Any = run.values.astype(np.float32)  # halves what training holds
    return Case(f"simulated run {scenario.seed}", run.times, values, run.labels, healthy_run, faint)


def _disturbed(case: Case, scenario: Scenario, random: np.random.Generator) -> Case:
    """Some runs lose a thermocouple, often one beside a leak; some have gaps, mostly as the load moves."""
    values, times = case.values, case.times
    if random.random() < 0.6:
        column = random.choice(
            [random.integers(*_THERMOCOUPLES), random.choice(_AT_LEAK[scenario.exchanger or "exhaust_air"])]
        )
        values = values.copy()
        values[random.integers(len(times) // 3) :, column] = np.nan
    moved = np.abs(values[60:, _CURRENT] - values[:-60, _CURRENT]).astype(float) ** 2
    for at in random.choice(len(moved), random.integers(1 + len(times) // 4000), p=moved / moved.sum()) + 60:
        times = times + 600 * (case.times > at)
    return replace(case, times=times, values=values)


def _off_load(case: Case, scenario: Scenario) -> Case:
    """Rows that teach `starting`, though labelled otherwise: carbon does not show at little load, and a plant
    that winds down still counts as running, so the model must know that this is no fault."""
    ruptured = any(fault.name == RUPTURE for fault in scenario.faults)
    unloaded = (case.labels == CARBON) & (case.values[:, _CURRENT] < _LOADED)
    burning = (case.labels == STOPPED) & (case.values[:, _BURNER] > _ALIGHT) & (not ruptured)
    return replace(case, labels=np.where(unloaded | burning, "starting", case.labels))


def _packed(case: Case) -> Case:
    """Each row's label as a reference to one string, which takes a tenth of the memory."""
    starts = np.flatnonzero(np.append(True, case.labels[1:] != case.labels[:-1]))
    labels = case.labels[starts].astype(object).repeat(np.diff(starts, append=len(case.labels)))
    return replace(case, labels=labels)


def _studies(random: np.random.Generator, nominal: list[Case]) -> Studies:
    """Each of many units repeats a cold start, a restart and some short runs at different loads."""
    long = [
        Scenario(draw_seed(random), 12_000, start="cold"),
        Scenario(draw_seed(random), 12_000, stops=(Stop(1000, 2000),)),
    ]
    short = [Scenario(draw_seed(random), 2400) for _ in range(10)]
    units = [None, *(draw_seed(random) for _ in range(_STUDIED_UNITS))]
    cases: dict[int | None, list[Case]] = {unit: [] for unit in units}
    for scenario, run in _runs([replace(each, unit_seed=unit) for unit in units for each in long + short]):
        cases[scenario.unit_seed].append(_packed(_case(scenario, run, None)))
    return Studies(cases.pop(None) + nominal, nominal, [], {}, list(cases.values()))


def sofc_runs(seed: int) -> Split:
    random = np.random.default_rng([seed, 2])
    units = [draw_seed(random) for _ in range(_UNITS * 3 // 2)]
    tested = units[-_UNITS // 8 :]
    calibration = [Scenario(unit, _CALIBRATION, unit_seed=unit) for unit in units]
    healthy_runs = {s.unit_seed: _case(s, run, None) for s, run in _runs(calibration)}
    scenarios = [_scenario(random, None, index < 0.85 * _NOMINAL_RUNS) for index in range(_NOMINAL_RUNS)]
    scenarios += [_scenario(random, unit, index == 0) for unit in units for index in range(_RUNS_A_UNIT)]
    # The first minutes of a rupture, and of a restart, matter most; and a long run has only one of each.
    for unit in units * 3:
        rupture = (Fault(RUPTURE, random.uniform(900, 1500)),)
        scenarios.append(replace(_scenario(random, unit, True), duration=2400, faults=rupture, stops=()))
    for stopped in units * 2 + [None] * 40:
        stop = (Stop(random.uniform(100, 400), random.uniform(30, 4000)),)
        scenarios.append(replace(_scenario(random, stopped, True), duration=4800, stops=stop, start="hot"))
    slow = [
        Scenario(
            draw_seed(random), 50_000, unit_seed=unit, start="cold", start_up=random.uniform(20_000, 48_000)
        )
        for unit in [None] * 4 + units[::15]
    ]
    cases: dict[int | None, list[Case]] = {}
    for scenario, run in _runs(scenarios + slow):
        case = _case(scenario, run, healthy_runs.get(scenario.unit_seed))
        if scenario.unit_seed not in tested:
            case = _disturbed(case, scenario, random) if scenario.unit_seed else case
            case = _packed(_off_load(case, scenario))
        cases.setdefault(scenario.unit_seed, []).append(case)

    def of(chosen: Sequence[int | None]) -> list[Case]:
        return [case for unit in chosen for case in cases[unit]]

    nominal = [case for case in cases[None] if labels_in(case).isdisjoint((CARBON, RUPTURE))]
    return Split(
        of([None, *units[:_UNITS]]),
        of(units[_UNITS : -_UNITS // 8]),
        of(tested),
        _studies(random, nominal),
    )
