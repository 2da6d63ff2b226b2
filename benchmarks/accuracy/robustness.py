"""Rows that hold for both plants: strange units, stops and gaps, failed sensors, untrained faults."""

from dataclasses import replace

import numpy as np

from agent.core.recording import Recording
from benchmarks.accuracy.common import Row, named, percent, raised, shutdowns
from fcwatch.profile import ANOMALY, NO_VERDICT, SENSOR_FAULT
from simulator_bridge.scenario import Fault, Stop

# By plant: seconds of a run, and of a stop.
_SECONDS = {"pemfc": (300, (20, 90)), "sofc": (21_600, (600, 6000))}


def _title(fleet, test):
    return f"{fleet.model.profile.name.upper()}, {test}"


def uncalibrated(fleet):
    duration, _ = _SECONDS[fleet.model.profile.name]
    for test, scale, count in (("uncalibrated units", 1, 100), ("a plant of twice the size", 2, 20)):
        runs = fleet.simulate([fleet.scenario(fleet.seed(), duration, scale=scale) for _ in range(count)])
        found = [raised(fleet.model, run.times, run.values) for run in runs]
        anomalies = percent(any(finding.alarm == ANOMALY for finding in unit) for unit in found)
        faulted = percent(bool(named(fleet.model, unit)) for unit in found)
        note = f"of {count}; {anomalies:.0f}% raise anomaly"
        yield Row(_title(fleet, test), "with a named fault, %", faulted, most=5, note=note)
        yield Row(_title(fleet, test), "shut_down", sum(map(shutdowns, found)), most=0)


def stops(fleet):
    duration, rest = _SECONDS[fleet.model.profile.name]
    scenarios = [
        fleet.scenario(unit, duration, stops=(Stop(duration / 5, fleet.random.uniform(*rest)),))
        for unit in fleet.units[:20]
    ]
    found = [
        finding
        for scenario, run in zip(scenarios, fleet.simulate(scenarios), strict=True)
        for finding in raised(fleet.models[scenario.unit_seed], run.times, run.values)
    ]
    yield Row(
        _title(fleet, "20 stops and restarts"),
        "alarms of any kind",
        len(found),
        most=0,
        note=" ".join(f.alarm for f in found),
    )


def gaps(fleet):
    """The stream breaks while the load moves (and, for every other SOFC unit, while it heats up)."""
    profile = fleet.model.profile
    duration = _SECONDS[profile.name][0] + 600
    heating = [{"start": "cold"} if profile.name == "sofc" and index % 2 else {} for index in range(20)]
    scenarios = [
        fleet.scenario(unit, duration, **cold) for unit, cold in zip(fleet.units, heating, strict=False)
    ]
    load, span = (
        list(profile.signals).index("stack_current"),
        round(20 * profile.hop_seconds / profile.period),
    )
    found, blind, later = [], [], []
    for scenario, run in zip(scenarios, fleet.simulate(scenarios), strict=True):
        current = run.values[: int((duration - 600) * 0.6 / profile.period), load]
        cut = int(np.abs(current[span:] - current[:-span]).argmax()) + span // 2
        model, resumed = fleet.models[scenario.unit_seed], cut + round(600 / profile.period)
        for rows, first in ((np.r_[cut : len(run.times)], 0), (np.r_[:cut, resumed : len(run.times)], cut)):
            outcome = Recording(model).feed(run.times[rows], run.values[rows])
            found += [finding for finding in outcome.findings if finding.active]
            silent = np.flatnonzero(outcome.diagnoses[first:] == NO_VERDICT)
            spells = np.split(silent, np.flatnonzero(np.diff(silent) > 1) + 1)
            blind.append((spells[0].max(initial=0) + 1) * profile.period)
            later += [len(spell) * profile.period for spell in spells[1:]]
    test = _title(fleet, "20 agent restarts and 20 ten-minute gaps")
    faults = len(named(fleet.model, found))
    yield Row(test, "named faults", faults, most=0, note=f"{len(found) - faults} other alarms")
    note = f"median {np.median(blind):g}; later spells without a verdict, s: {later}"
    yield Row(test, "longest blind time, s", max(blind), note=note)


def _failed(column, way, start, top, random):
    column = column.copy()
    if way == "spiking":  # 10% to 30% of the largest reading, up or down, on one sample in twenty
        hit = start + np.flatnonzero(random.random(len(column) - start) < 0.05)
        column[hit] += random.choice([-1, 1], len(hit)) * random.uniform(0.1, 0.3, len(hit)) * column.max()
    elif way == "glitching":  # as large, but 2 to 10 samples wide, and one in 50 samples
        largest = column.max()
        for at in range(start, len(column), 50):
            column[at : at + random.integers(2, 11)] += (
                random.choice([-1, 1]) * random.uniform(0.1, 0.3) * largest
            )
    else:
        column[start:] = {"stuck": column[start], "missing": np.nan, "out of range": 2.2 * top}[way]
    return column


def sensors(fleet):
    yield from _sensors(
        fleet, "each sensor failed in four ways", ("stuck", "missing", "spiking", "out of range")
    )
    yield from _sensors(fleet, "each sensor with wide spikes", ("glitching",))


def _sensors(fleet, title, ways):
    profile = fleet.model.profile
    duration = _SECONDS[profile.name][0] // 2
    scenarios = [fleet.scenario(unit, duration) for unit in fleet.units[:3]]
    missed, found, trials = [], [], 0
    for scenario, run in zip(scenarios, fleet.simulate(scenarios), strict=True):
        for index, (name, signal) in enumerate(profile.signals.items()):
            for way in ways:
                values, start = run.values.copy(), int(len(run.times) * fleet.random.uniform(0.3, 0.5))
                values[:, index] = _failed(values[:, index], way, start, signal.range[1], fleet.random)
                findings = raised(fleet.models[scenario.unit_seed], run.times, values)
                blamed = {item.signal for f in findings if f.alarm == SENSOR_FAULT for item in f.evidence}
                missed += [f"{name} {way}"] * (blamed != {name})
                found, trials = found + findings, trials + 1
    test = _title(fleet, title)
    yield Row(
        test,
        "named, and it alone, %",
        100 - 100 * len(missed) / trials,
        least=95,
        note=f"of {trials}; {sorted(set(missed))}",
    )
    yield Row(test, "plant faults named", len(named(fleet.model, found)), most=0)


def left_out(fleet, split, train):
    """A model for each fault, trained as the shipped one is but on the runs that never have that fault."""
    profile = fleet.model.profile
    duration, _ = _SECONDS[profile.name]
    for fault in (name for name in profile.alarms if name in fleet.model.card.classes):
        parts = {
            part: [case for case in getattr(split, part) if fault not in case.labels[:: profile.hop_rows]]
            for part in ("training", "validation")
        }
        studies = split.studies and replace(
            split.studies, faulty={name: runs for name, runs in split.studies.faulty.items() if name != fault}
        )
        model = train(replace(split, **parts, test=[], studies=studies))
        models = fleet.calibrated(model)
        scenarios = [
            fleet.scenario(unit, duration, faults=(Fault(fault, duration * fleet.random.uniform(0.3, 0.5)),))
            for unit in fleet.units
        ]
        runs = fleet.simulate(scenarios)
        found = [
            raised(models[s.unit_seed], run.times, run.values) for s, run in zip(scenarios, runs, strict=True)
        ]
        flagged = percent(any(finding.alarm == ANOMALY for finding in run) for run in found)
        misnamed = percent(bool(named(model, run)) for run in found)
        note = f"{misnamed:.0f}% name another fault; {sum(map(shutdowns, found))} shut_down"
        yield Row(
            _title(fleet, f"{fault} left out of training"),
            "runs with anomaly, %",
            flagged,
            least=90,
            note=note,
        )
