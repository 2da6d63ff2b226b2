"""The PEMFC rows: 30 simulated units, each calibrated on 300 s."""

import numpy as np

from benchmarks.accuracy.common import Row, percent
from benchmarks.accuracy.raw import paper_method
from simulator_bridge.pemfc import FAULTS
from simulator_bridge.scenario import Fault

GRACE = 5  # s after each onset that accuracy leaves out


def fault_scenarios(fleet, duration=240, size=lambda: 0.1, onset=(90, 150), ramp=0, **settings):
    """Each fault once on each unit."""
    return [
        fleet.scenario(
            unit, duration, faults=(Fault(name, fleet.random.uniform(*onset), size(), ramp),), **settings
        )
        for unit in fleet.units
        for name in FAULTS
    ]


def _false_alarms(fleet, test, most, drifts):
    scenarios = [fleet.scenario(unit, 1092, drift=drift) for unit in fleet.units for drift in drifts]
    scores = fleet.score(scenarios)
    note = (
        f"{[alarm.alarm for alarm in scores.false_alarms]} in {scores.fault_free_hours:.0f} h; "
        f"95% bound {scores.false_alarms_per_day_bound:.1f}"
    )
    return Row(test, "false alarms a day", scores.false_alarms_per_day, most=most, note=note)


def sudden(fleet):
    test = "PEMFC, 10% faults"
    scenarios = fault_scenarios(fleet)
    runs = fleet.simulate(scenarios)
    scores = fleet.score(scenarios, GRACE, runs)
    yield Row(test, "accuracy, %", 100 * scores.accuracy, least=99)
    yield Row(test, "missed", scores.missed, most=0, note=f"of {len(scores.faults)}")
    yield Row(
        test, "first alarm right, %", percent(fault.first_alarm_right for fault in scores.faults), least=98
    )
    medians = {
        name: np.median([f.delay for f in scores.faults if f.fault == name and f.detected]) for name in FAULTS
    }
    note = "medians: " + ", ".join(f"{name} {delay:.1f}" for name, delay in medians.items())
    yield Row(test, "p95 delay, s", scores.delay_p95, most=10, note=note)
    yield _false_alarms(fleet, test, 1, ["none"] * 8)
    yield from paper_method(fleet, scenarios, runs, GRACE)


def _within(episodes, seconds):
    late = [fault.fault for fault in episodes if not (fault.detected and fault.delay <= seconds)]
    note = "late or missed: " + (
        ", ".join(f"{name} {late.count(name)}" for name in sorted(set(late))) or "none"
    )
    return {"value": 100 - 100 * len(late) / len(episodes), "least": 95, "note": note}


def sizes(fleet):
    scores = fleet.score(fault_scenarios(fleet, size=lambda: fleet.random.uniform(0.05, 0.3)), GRACE)
    yield Row("PEMFC, 5% to 30% faults", "named within 20 s, %", **_within(scores.faults, 20))


def slow(fleet):
    scores = fleet.score(fault_scenarios(fleet, duration=60, onset=(0, 0)))
    yield Row("PEMFC, 10% from the first sample", "named within 30 s, %", **_within(scores.faults, 30))
    scores = fleet.score(fault_scenarios(fleet, duration=440, onset=(60, 100), ramp=300))
    yield Row("PEMFC, ramping over 5 minutes", "named by 30 s after 10%, %", **_within(scores.faults, 330))


def drift(fleet):
    test = "PEMFC, drift after calibration"
    scenarios = fault_scenarios(fleet, drift="constant") + fault_scenarios(fleet, drift="gradual")
    scores = fleet.score(scenarios, GRACE)
    yield Row(test, "accuracy, %", 100 * scores.accuracy, least=98, note=f"{scores.missed} missed")
    yield _false_alarms(fleet, test, 3, ["constant", "gradual"] * 4)


def severe(fleet):
    scores = fleet.score(fault_scenarios(fleet, size=lambda: fleet.random.uniform(0.3, 0.5)))
    yield Row(
        "PEMFC, 30% to 50% faults", "named within 20 s, %", **_within(scores.faults, 20) | {"least": None}
    )
