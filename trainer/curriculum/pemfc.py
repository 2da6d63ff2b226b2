"""The simulated PEMFC runs that the shipped model learns from."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from simulator_bridge.pemfc import FAULTS, Scenario, simulate
from simulator_bridge.scenario import Fault, Run, Stop
from trainer.cases import Case, Split, Studies
from trainer.curriculum import draw_seed

_DURATION = 150  # s
_CALIBRATION = 300  # s
_UNITS = 40  # for training; validation and test have half as many each, of their own
_RUNS_A_UNIT = 15
_NOMINAL_RUNS = 40
_STUDIED_UNITS = 60
_SMALLEST = 0.04  # the size below which a fault teaches nothing
# Signatures are not linear in size, so these two are studied at sizes where they look alike.
_STUDIED = {"compressor_friction": 0.08, "motor_overheating": 0.25}
_DRIFTS: list[Literal["none", "constant", "gradual"]] = ["none", "none", "constant", "gradual"]
_WIDE = (50, 335)  # A
_LARGEST_STEP = 250  # A


def _scenario(random: np.random.Generator, unit: int | None, healthy: bool) -> Scenario:
    """Faults of any size: there from the start, sudden or creeping; drift; odd loads; stops."""
    faults: tuple[Fault, ...] = ()
    if not healthy:
        size = float(np.exp(random.uniform(np.log(0.05), np.log(0.33 if random.random() < 0.5 else 0.5))))
        onset, ramp = random.choice(
            [(0, 0), (random.uniform(15, 110), 0), (random.uniform(-150, 30), random.uniform(60, 300))],
            p=(0.15, 0.7, 0.15),
        )
        faults = (Fault(str(random.choice(list(FAULTS))), onset, size, ramp),)
    steady = random.uniform(80, 320)
    loads = [(100, 300), _WIDE, (steady, steady)][random.choice(3, p=(0.8, 0.12, 0.08))]
    return Scenario(
        seed=draw_seed(random),
        duration=_DURATION,
        faults=faults,
        stops=(Stop(random.uniform(20, 100), random.uniform(10, 40)),) if random.random() < 0.06 else (),
        unit_seed=unit,
        load="standard" if random.random() < 0.03 else "random",
        load_range=loads,
        largest_step=_LARGEST_STEP if random.random() < 0.06 else 100,
        drift="constant" if unit is not None and random.random() < 0.5 else "none",
    )


def _case(scenario: Scenario, run: Run, healthy_run: Case | None) -> Case:
    size = sum((fault.size or 0) * fault.growth(run.times) for fault in scenario.faults) + 0 * run.times
    faint = (size > 0) & (size < _SMALLEST)
    return Case(f"simulated run {scenario.seed}", run.times, run.values, run.labels, healthy_run, faint)


def _mended(faulty: Case, healthy: Case, at: float, echo: float) -> Case:
    """A fault that goes away: the same run with it, then without it. For `echo` s, either is possible."""
    after = faulty.times >= at
    values, labels = (
        np.where(after[:, None], healthy.values, faulty.values),
        np.where(after, healthy.labels, faulty.labels),
    )
    return replace(
        faulty,
        values=values,
        labels=labels,
        faint=np.where(after, faulty.times < at + echo, np.asarray(faulty.faint)),
    )


def _studies(random: np.random.Generator) -> Studies:
    # Half cover the widest range of loads, some of those in single steps.
    loads = [(_WIDE, 100), ((100, 300), 100)] * 2 + [(_WIDE, _LARGEST_STEP), ((100, 300), 100)]
    plain = [
        Scenario(draw_seed(random), _DURATION, noise=0.0002, load_range=span, largest_step=step)
        for span, step in loads * 25
    ]

    def runs(count: int, **change: Any) -> list[Scenario]:
        return [replace(scenario, **change) for scenario in plain[:count]]

    faulty = [runs(42, faults=(Fault(name, 0, _STUDIED.get(name, 0.1)),)) for name in FAULTS]
    units = [runs(6, unit_seed=draw_seed(random)) for _ in range(_STUDIED_UNITS)]
    groups = [plain, runs(120, noise=0.0025), runs(150, drift="constant"), *faulty, *units]
    results = iter(simulate([scenario for group in groups for scenario in group]))
    healthy, noisy, drifting, *rest = ([_case(s, next(results), None) for s in group] for group in groups)
    return Studies(healthy, noisy, drifting, dict(zip(FAULTS, rest, strict=False)), rest[len(FAULTS) :])


def pemfc_runs(seed: int) -> Split:
    random = np.random.default_rng([seed, 1])
    units = [draw_seed(random) for _ in range(2 * _UNITS)]
    calibration = [Scenario(unit, _CALIBRATION, unit_seed=unit) for unit in units]
    healthy_runs = {
        s.unit_seed: _case(s, run, None) for s, run in zip(calibration, simulate(calibration), strict=True)
    }
    scenarios = [_scenario(random, None, index < 0.3 * _NOMINAL_RUNS) for index in range(_NOMINAL_RUNS)]
    scenarios += [_scenario(random, unit, index < 3) for unit in units for index in range(_RUNS_A_UNIT)]
    mending = [s for s in scenarios if s.faults and s.faults[0].onset < 50 and random.random() < 0.25]
    scenarios += [replace(scenario, faults=()) for scenario in mending]
    cases = {
        s: _case(s, run, healthy_runs.get(s.unit_seed))
        for s, run in zip(scenarios, simulate(scenarios), strict=True)
    }
    for scenario in mending:
        cases[scenario] = _mended(
            cases[scenario],
            cases.pop(replace(scenario, faults=())),
            random.uniform(55, 80),
            0 if scenario.faults[0].name in _STUDIED else 30,
        )

    # False alarms are rare, so learning to avoid them takes many healthy hours.
    checked = units[_UNITS : -_UNITS // 4]
    long = [
        Scenario(draw_seed(random), 600, unit_seed=unit, drift=drift)
        for unit in [*units[:_UNITS:2], *checked]
        for drift in _DRIFTS * 2
    ]
    cases |= {
        s: _case(s, run, healthy_runs[s.unit_seed]) for s, run in zip(long, simulate(long), strict=True)
    }

    def of(chosen: Sequence[int | None]) -> list[Case]:
        return [case for scenario, case in cases.items() if scenario.unit_seed in chosen]

    return Split(
        of([None, *units[:_UNITS]]),
        of(checked),
        of(units[-_UNITS // 4 :]),
        _studies(random),
    )
