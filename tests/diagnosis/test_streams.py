"""Streams as they really come give the right diagnosis or no verdict, and recover by themselves."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.core.monitor import Monitor
from agent.core.recording import Recording
from fcwatch.features.timeline import Timeline
from tests.support.diagnosis import diagnosed, first, raised


def _wild(times, at, by):
    times = times.copy()
    times[at] += by
    return times


def _faster(times, values):
    return np.arange(len(times) * 3) / 30, values.repeat(3, axis=0)


def _rows(index):
    return lambda times, values: (times[index(len(times))], values[index(len(times))])


DISTURBANCES = {
    "faster": _faster,
    "half the rate": _rows(lambda count: np.arange(0, count, 2)),
    "jitter": lambda t, v: (t + np.random.default_rng(0).uniform(-0.03, 0.03, len(t)), v),
    "a tenth lost": _rows(lambda count: np.flatnonzero(np.random.default_rng(0).random(count) > 0.1)),
    "short gap": _rows(lambda count: np.r_[:500, 520:count]),
    "long gap": _rows(lambda count: np.r_[:300, 700:count]),
    "duplicates": _rows(lambda count: np.arange(count).repeat(2)),
    "late samples": _rows(lambda count: np.argsort(np.arange(count) + 7.5 * (np.arange(count) % 20 == 3))),
    "redelivered batch": _rows(lambda count: np.r_[:600, 400:count]),
    "wild future time": lambda t, v: (_wild(t, 500, 1e9), v),
    "wild first time": lambda t, v: (_wild(t, 0, 1e9), v),
    "wild past time": lambda t, v: (_wild(t, 500, -1e9), v),
    "clock steps back an hour": lambda t, v: (_wild(t, slice(500, None), -3600), v),
    "clock steps back a second": lambda t, v: (_wild(t, slice(500, None), -1), v),
    "Unix time": lambda t, v: (t + 1_772_352_000.05, v),
}


@pytest.mark.parametrize("disturb", DISTURBANCES.values(), ids=DISTURBANCES)
def test_a_disturbed_stream_names_the_fault_and_nothing_else(pemfc_model, healthy, leaking, disturb):
    well = diagnosed(pemfc_model, *disturb(healthy.times, healthy.values))
    assert raised(well) == []
    assert well.diagnoses[-1] == "healthy"
    ill = diagnosed(pemfc_model, *disturb(leaking.times, leaking.values))
    assert raised(ill) == ["air_leak"]
    assert ill.diagnoses[-1] == "air_leak"


@pytest.mark.parametrize("every", [10, 40])
def test_a_stream_too_slow_to_judge_raises_no_data(pemfc_model, healthy, every):
    times = np.concatenate([healthy.times[::every] + 240 * lap for lap in range(8)])
    outcome = diagnosed(pemfc_model, times, np.tile(healthy.values[::every], (8, 1)))
    assert raised(outcome) == ["no_data"]
    assert set(outcome.diagnoses) == {"no_verdict"}


def test_a_log_replayed_twice_raises_its_fault_twice(pemfc_model, leaking):
    outcome = diagnosed(pemfc_model, np.tile(leaking.times, 2), np.tile(leaking.values, (2, 1)))
    assert [(finding.alarm, finding.active) for finding in outcome.findings] == [
        ("air_leak", True),
        ("air_leak", False),
        ("air_leak", True),
    ]


def test_verdicts_begin_within_fifteen_seconds(pemfc_model, healthy):
    assert set(diagnosed(pemfc_model, healthy.times, healthy.values).diagnoses[150:]) == {"healthy"}


@pytest.mark.parametrize("size", [1, 7, 100])
def test_batch_equals_streaming(pemfc_model, leaking, size):
    rows = np.r_[:300, 320:1200]
    times, values = leaking.times[rows], leaking.values[rows]
    values[500:503, 2], values[600, 3] = np.nan, 1e9
    values[697:704, 7] *= 0.8
    whole, recording = diagnosed(pemfc_model, times, values), Recording(pemfc_model)
    parts = [
        recording.feed(times[at : at + size], values[at : at + size]) for at in range(0, len(rows), size)
    ]
    assert raised(whole) == ["air_leak"]
    assert [(f.alarm, f.time) for part in parts for f in part.findings] == [
        (f.alarm, f.time) for f in whole.findings
    ]
    assert np.concatenate([part.diagnoses for part in parts]).tolist() == whole.diagnoses.tolist()
    assert np.concatenate([part.confidence for part in parts]) == pytest.approx(whole.confidence, abs=1e-3)


def test_units_in_one_batch_do_not_touch_one_another(pemfc_model, sofc_model, healthy, leaking, ruptured):
    units = {"a": (pemfc_model, healthy), "b": (pemfc_model, leaking), "c": (sofc_model, ruptured)}
    monitor, findings = Monitor(), []
    retired = monitor.open("retired", pemfc_model)
    tracks = {key: monitor.open(key, model) for key, (model, _) in units.items() if key != "a"}
    retired.extend(np.column_stack([leaking.times, leaking.values]))
    monitor.step()
    monitor.close(retired)
    tracks["a"] = monitor.open("a", pemfc_model)
    for at in range(0, 2400, 10):
        for key, (_, run) in units.items():
            tracks[key].extend(np.column_stack([run.times, run.values])[at : at + 10])
        findings += monitor.step()
    assert [(finding.key, finding.alarm, finding.time) for finding in findings] == [
        ("b", "air_leak", first(diagnosed(pemfc_model, leaking.times, leaking.values), "air_leak").time),
        (
            "c",
            "heat_exchanger_rupture",
            diagnosed(sofc_model, ruptured.times, ruptured.values).findings[0].time,
        ),
    ]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    steps=st.lists(st.sampled_from([0.1, 0.1, 0.1, 0.1, 0.13, 0.03, 0, -0.2, 0.7, 50, -50]), max_size=80),
    cut=st.integers(0, 80),
)
def test_the_grid_is_the_same_sample_by_sample_and_at_once(pemfc_model, steps, cut):
    rows = np.column_stack([np.cumsum(steps), np.arange(len(steps) * 8.0).reshape(-1, 8)])
    single, bulk = Timeline(pemfc_model.profile), Timeline(pemfc_model.profile)
    for row in rows.tolist():
        single.add(row)
    bulk.extend(rows[:cut])
    bulk.extend(rows[cut:])
    while single.due:
        one, other = single.take(10**6), bulk.take(10**6)
        assert (one.fresh, one.ordinals, one.cells.tobytes()) == (
            other.fresh,
            other.ordinals,
            other.cells.tobytes(),
        )
    assert not bulk.due
    assert single.count == bulk.count == len(rows)
