"""The SOFC rows: 20 simulated units, each calibrated on two hours."""

from collections import Counter
from itertools import product

import numpy as np

from benchmarks.accuracy.common import Row, raised, shutdowns
from benchmarks.accuracy.raw import paper_method
from simulator_bridge.scenario import Fault, Stop
from simulator_bridge.sofc import CARBON, RUPTURE

HOUR = 3600


def fault_scenarios(fleet):
    """16 h each: carbon alone, a rupture alone, and both in either order. Set-points change mid-run."""
    random = fleet.random
    scenarios = []
    for unit in fleet.units:
        for order in ((CARBON,), (RUPTURE,), (CARBON, RUPTURE), (RUPTURE, CARBON)):
            onsets = random.uniform(3, 7) * HOUR, random.uniform(11, 14) * HOUR
            faults = tuple(
                Fault(name, onset, ramp=random.uniform(600, 3600) if name == CARBON else 0)
                for name, onset in zip(order, onsets, strict=False)
            )
            scenarios.append(fleet.scenario(unit, 16 * HOUR, faults=faults))
    return scenarios


def faults(fleet):
    test = "SOFC, carbon and rupture"
    scenarios = fault_scenarios(fleet)
    runs = fleet.simulate(scenarios)
    scores = fleet.score(scenarios, runs=runs)
    note = ", ".join(f"{name} {score.f1:.3f}" for name, score in scores.classes.items())
    yield Row(test, "macro F1", scores.macro_f1, least=0.99, note=note)
    delays = {
        name: [f.delay if f.detected else np.inf for f in scores.faults if f.fault == name]
        for name in (CARBON, RUPTURE)
    }
    yield Row(
        test, "slowest rupture alarm, s", max(delays[RUPTURE]), most=30, note=f"of {len(delays[RUPTURE])}"
    )
    yield Row(
        test, "median carbon delay, s", np.median(delays[CARBON]), note=f"slowest {max(delays[CARBON]):.0f}"
    )
    yield from paper_method(fleet, scenarios, runs, 0)


def quiet(fleet):
    """Cold starts, a stop and restart in each run, and carbon in every fourth: anything but a rupture."""
    test = "SOFC, no rupture, start-ups included"
    random, findings, hours = fleet.random, [], 0
    for coked in (False, False, False, True):
        scenarios = [
            fleet.scenario(
                unit,
                13.2 * HOUR,
                start="cold",
                stops=(Stop(random.uniform(5, 8) * HOUR, random.uniform(0.1, 1) * HOUR),),
                faults=(Fault(CARBON, 4 * HOUR, ramp=1800),) * coked,
            )
            for unit in fleet.units
        ]
        for scenario, run in zip(scenarios, fleet.simulate(scenarios), strict=True):
            hours += (run.labels != "stopped").sum() / HOUR
            found = raised(fleet.models[scenario.unit_seed], run.times, run.values)
            findings += [finding for finding in found if not (coked and finding.alarm == CARBON)]
    others = dict(Counter(finding.alarm for finding in findings))
    note = f"in {hours:.0f} running hours; other false alarms: {others}"
    yield Row(test, "false shut_down", shutdowns(findings), most=0, note=note)


def hard_ruptures(fleet):
    random = fleet.random
    kinds = {
        "during start-up": lambda: {
            "start": "cold",
            "faults": (Fault(RUPTURE, random.uniform(2000, 10_000)),),
        },
        "on top of carbon": lambda: {
            "faults": (Fault(CARBON, 500, ramp=1000), Fault(RUPTURE, random.uniform(4000, 10_000)))
        },
        "one thermocouple dead": lambda: {"faults": (Fault(RUPTURE, random.uniform(2000, 10_000)),)},
    }
    for kind, settings in kinds.items():
        scenarios = [fleet.scenario(unit, 13_000, **settings()) for unit in fleet.units * 2]
        runs = fleet.simulate(scenarios)
        if kind == "one thermocouple dead":
            for index, run in enumerate(runs):
                run.values[1000:, 5 + index % 18] = 3000
        ruptures = [fault for fault in fleet.score(scenarios, runs=runs).faults if fault.fault == RUPTURE]
        delays = [fault.delay for fault in ruptures if fault.detected]
        note = f"of {len(ruptures)}; delay: median {np.median(delays):.0f} s, slowest {max(delays):.0f} s"
        yield Row(f"SOFC, rupture {kind}", "missed", len(ruptures) - len(delays), most=0, note=note)


def wrong_meters(fleet):
    """Each flow or current meter reads 5% to 40% high or low, at once or over half an hour."""
    inputs = [index for index, signal in enumerate(fleet.model.profile.signals.values()) if signal.input]
    scenarios = [fleet.scenario(unit, 12_000) for unit in fleet.units]
    trials = []
    for scenario, run in zip(scenarios, fleet.simulate(scenarios), strict=True):
        for column, sign, ramp in product(inputs, (-1, 1), (1, 1800)):
            values, start = run.values.copy(), fleet.random.uniform(2500, 6000)
            error = sign * fleet.random.uniform(0.05, 0.4)
            values[:, column] *= 1 + np.interp(run.times, [start, start + ramp], [0, error])
            trials.append(
                {finding.alarm for finding in raised(fleet.models[scenario.unit_seed], run.times, values)}
            )
    for alarm in (RUPTURE, CARBON):
        count = sum(alarm in alarms for alarms in trials)
        yield Row(
            "SOFC, a meter that is wrong by 5% to 40%", f"runs with {alarm}", count, note=f"of {len(trials)}"
        )
