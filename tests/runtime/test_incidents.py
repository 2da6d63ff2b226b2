"""An incident log holds the very samples around its raise, however they came and however they were kept."""

import asyncio
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.compression import compressed, expanded
from agent.incidents import FOLDER_NAME, MAX_WAITING, IncidentFolder, Recorder
from fcwatch.profile_file import load_profile

PROFILE = load_profile("pemfc")


def _stream(count):
    values = np.random.default_rng(0).normal(250, 1, (count, len(PROFILE.signals))).round(3)
    values[::97, 2] = np.nan
    return np.column_stack([1.7e9 + np.arange(count) / 10, values])


def _raise(time, number=1):
    return SimpleNamespace(plant="pemfc", unit="u1", alarm="air_leak", id=f"a-{number}", time=time)


def _written(folder, incidents, units=1):
    store = IncidentFolder(folder, 100)
    store.units = units
    for incident in incidents:
        store.save(incident)
    asyncio.run(store.write_waiting())
    return sorted((folder / FOLDER_NAME).iterdir())


def _read(file):
    return np.genfromtxt(file, delimiter=",", skip_header=1, ndmin=2)


@pytest.mark.parametrize("units", [1, 1000])
@pytest.mark.parametrize("size", [1, 7, 100, 3000])
@pytest.mark.parametrize("at", [30, 1234, 2950])
def test_a_log_has_400_samples_up_to_the_raise_and_133_after(tmp_path, units, size, at):
    rows, recorder, saved = _stream(3000), Recorder(PROFILE), []
    for start in range(0, len(rows), size):
        if size == 1:
            recorder.add(rows[start].tolist())
        else:
            recorder.extend(rows[start : start + size])
        saved += recorder.settle(units)
        if start <= at < start + size:
            saved.append(recorder.capture(_raise(rows[at, 0])))
        recorder.trim()
    (file,) = _written(tmp_path, saved + recorder.finish())
    np.testing.assert_array_equal(_read(file), rows[max(at - 399, 0) : at + 134])


def test_a_reading_too_large_to_keep_stays_out_of_range(tmp_path):
    recorder = Recorder(PROFILE)
    assert recorder.capture(_raise(0.0)) is None
    recorder.add([0.0, 1e300, -1e300, *[1.0] * 6])
    (file,) = _written(tmp_path, [recorder.capture(_raise(0.0))])
    assert _read(file).tolist() == [[0, 3e38, -3e38, *[1] * 6]]


def test_a_fleet_that_alarms_together_loses_no_log(tmp_path):
    recorder, units = Recorder(PROFILE), MAX_WAITING + 10
    recorder.extend(_stream(1))
    incidents = [recorder.capture(_raise(1.7e9, number)) for number in range(units)]
    assert len(_written(tmp_path, incidents, units)) == units


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.binary(min_size=16, max_size=16), min_size=1, max_size=4), st.integers(1, 30))
def test_any_page_comes_back_bit_for_bit(samples, repeats):
    page, rows = b"".join(samples) * repeats, len(samples) * repeats
    assert expanded(compressed(page, rows), rows, 16) == page
