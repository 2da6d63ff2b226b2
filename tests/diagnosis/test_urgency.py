"""Hops wait to be judged together, but never so long that an alarm is late."""

import numpy as np
import pytest

from agent.core.monitor import Monitor
from fcwatch.profile import AlarmSettings


def _findings(model, rows, overrides, *, lazily):
    """Each finding with the sample after which it came, and the steps that judged any hop."""
    monitor = Monitor()
    track = monitor.open("unit", model, overrides)
    found, steps = [], 0
    for index, row in enumerate(rows):
        track.add(row)
        if monitor.urgent if lazily else track.timeline.due:
            steps += 1
            found += [(index, finding.alarm, finding.active) for finding in monitor.step()]
    return found, steps


@pytest.mark.parametrize("hold", [None, 4])
def test_stepping_only_when_urgent_delays_no_finding(pemfc_model, healthy, leaking, hold):
    values = np.concatenate([leaking.values[:1400], healthy.values])
    values[2600:2800, 1] = np.nan
    values[2700:2800, 2] = np.nan
    times = np.concatenate([leaking.times[:1400], healthy.times + 1000])
    rows = np.column_stack([times, values]).tolist()
    overrides = dict.fromkeys(pemfc_model.card.classes, AlarmSettings(raise_after=hold))

    prompt, all_steps = _findings(pemfc_model, rows, overrides, lazily=False)
    lazy, steps = _findings(pemfc_model, rows, overrides, lazily=True)

    changes = {(alarm, active) for _, alarm, active in prompt}
    assert changes >= {(alarm, active) for alarm in ("air_leak", "sensor_fault") for active in (True, False)}
    assert lazy == prompt
    assert steps < 0.7 * all_steps
