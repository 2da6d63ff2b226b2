"""A failed sensor is named as one, never as a plant fault."""

import numpy as np
import pytest

from agent.core.monitor import Monitor
from fcwatch.features.learning import sensor_limits
from simulator_bridge import pemfc, sofc
from simulator_bridge.scenario import Fault, Stop
from tests.support.diagnosis import diagnosed, first, raised

FAILURES = {
    "stuck": lambda column: column[0],
    "missing": lambda column: np.nan,
    "out_of_range": lambda column: 1e7,
    "spiking": lambda column: column + 0.3 * column.max() * (np.arange(len(column)) % 23 == 5),
}


@pytest.mark.parametrize("problem", FAILURES)
@pytest.mark.parametrize("signal", ["stack_current", "compressor_speed", "air_inlet_pressure"])
def test_a_failed_sensor_is_named_and_clears_once_mended(pemfc_model, healthy, signal, problem):
    values, index = healthy.values.copy(), list(pemfc_model.profile.signals).index(signal)
    values[300:500, index] = FAILURES[problem](values[300:500, index])
    outcome = diagnosed(pemfc_model, healthy.times, values)
    assert [(item.signal, item.problem) for item in first(outcome, "sensor_fault").evidence] == [
        (signal, problem)
    ]
    assert set(raised(outcome)) <= {"sensor_fault", "no_data"}
    assert first(outcome, "sensor_fault", active=False).time > 50
    assert outcome.diagnoses[-1] == "healthy"


def test_one_spike_and_one_null_raise_nothing(pemfc_model, healthy):
    values = healthy.values.copy()
    values[700, 7], values[900, 1], values[1100, 0] = 0, np.nan, np.inf
    assert raised(diagnosed(pemfc_model, healthy.times, values)) == []


def test_a_second_failed_sensor_joins_the_evidence(sofc_model, ruptured):
    values = ruptured.values[:1500].copy()
    values[300:, 6], values[900:, 20] = 3000, np.nan
    findings = diagnosed(sofc_model, ruptured.times[:1500], values).findings
    assert [[item.signal for item in finding.evidence] for finding in findings] == [
        ["reformer_temperature_2"],
        ["reformer_temperature_2", "burner_temperature_5"],
    ]


def test_diagnosis_goes_on_with_a_dead_thermocouple(sofc_model, ruptured):
    values = ruptured.values.copy()
    values[:, 18] = 3000
    assert raised(diagnosed(sofc_model, ruptured.times, values)) == ["sensor_fault", "heat_exchanger_rupture"]


def test_a_blind_running_plant_raises_no_data_and_keeps_its_fault(pemfc_model, leaking):
    values = leaking.values.copy()
    values[1300:, 3] = np.nan
    outcome = diagnosed(pemfc_model, leaking.times, values)
    assert raised(outcome) == ["air_leak", "sensor_fault", "no_data"]
    assert all(finding.active for finding in outcome.findings)


def test_a_constant_set_point_is_not_stuck(pemfc_model):
    (run,) = pemfc.simulate([pemfc.Scenario(3, 90, load_range=(191, 191))])
    run.values[:, 0] = 191
    outcome = diagnosed(pemfc_model, run.times, run.values)
    assert raised(outcome) == []
    assert outcome.diagnoses[-1] == "healthy"


@pytest.mark.parametrize(("held", "expected"), [(False, ["sensor_fault"]), (True, [])])
def test_values_that_a_source_holds_are_not_stuck(sofc_model, ruptured, held, expected):
    rows = np.column_stack([ruptured.times, ruptured.values])[:600]
    rows[300:360, 12] = rows[290:300, 12].mean()
    monitor = Monitor()
    monitor.open("unit", sofc_model, held=held).extend(rows)
    assert [finding.alarm for finding in monitor.step() if finding.active] == expected


def test_an_idle_plant_is_stopped_not_stuck(pemfc_model):
    (run,) = pemfc.simulate([pemfc.Scenario(4, 240, stops=(Stop(40, 120),))])
    run.values[600:1500] = run.values[600]
    outcome = diagnosed(pemfc_model, run.times, run.values)
    assert raised(outcome) == []
    assert outcome.diagnoses[[300, 1400, -1]].tolist() == ["healthy", "stopped", "healthy"]


def test_a_cool_down_and_restart_is_no_rupture(sofc_model):
    (run,) = sofc.simulate([sofc.Scenario(5, 14_000, stops=(Stop(1000, 2000),))])
    outcome = diagnosed(sofc_model, run.times, run.values)
    assert raised(outcome) == []
    assert outcome.diagnoses[[500, 2500, 4000, -1]].tolist() == ["healthy", "stopped", "starting", "healthy"]


def test_a_spiking_load_sensor_is_never_a_plant_fault(pemfc_model, healthy):
    for seed in range(30):
        random, values = np.random.default_rng(seed), healthy.values[:1200].copy()
        hit = 800 + np.flatnonzero(random.random(400) < 0.05)
        values[hit, 0] += random.choice([-1, 1], len(hit)) * random.uniform(30, 70, len(hit))
        assert set(raised(diagnosed(pemfc_model, healthy.times[:1200], values))) == {"sensor_fault"}


def _glitched(values, column, starts, width, size):
    values = values.copy()
    for start in starts:
        values[start : start + width, column] += size
    return values


@pytest.mark.parametrize("width", [2, 3, 5, 9])
@pytest.mark.parametrize("signal", ["stack_current", "stack_voltage", "air_inlet_pressure"])
def test_wide_spikes_name_their_sensor_and_no_plant_fault(pemfc_model, healthy, signal, width):
    column = list(pemfc_model.profile.signals).index(signal)
    size = -0.1 * healthy.values[:, column].max()
    values = _glitched(healthy.values, column, range(1003, 1200, 37), width, size)
    outcome = diagnosed(pemfc_model, healthy.times, values)
    assert raised(outcome) == ["sensor_fault", "no_data"]
    assert [(item.signal, item.problem) for item in first(outcome, "sensor_fault").evidence] == [
        (signal, "spiking")
    ]


@pytest.mark.parametrize(("column", "kelvin"), [(10, -40), (14, 40)])
def test_a_glitch_beside_a_leak_site_is_no_rupture_and_hides_none(sofc_model, ruptured, column, kelvin):
    values = _glitched(ruptured.values, column, (1000, 1020), 10, kelvin)
    outcome = diagnosed(sofc_model, ruptured.times, values)
    assert raised(outcome) == ["heat_exchanger_rupture"]
    assert 1800 < first(outcome, "heat_exchanger_rupture").time < 1830


@pytest.mark.parametrize(
    ("starts", "width", "in_fault", "widened"),
    [
        (range(50, 2300, 100), 4, False, True),  # a purge
        (range(50, 2300, 300), 150, False, True),  # a pump that runs half of the time
        (range(50, 2300, 100), 4, True, True),
        ((700, 1500), 4, False, False),
    ],
)
def test_only_jumps_that_a_log_repeats_widen_the_limit(
    pemfc_model, healthy, starts, width, in_fault, widened
):
    jumpy = _glitched(healthy.values, 6, starts, width, 30e3)
    stretches = ([healthy.values], [jumpy]) if in_fault else ([jumpy],)
    assert (sensor_limits(pemfc_model.profile, *stretches).jump[6] > 30e3) == widened


def test_an_input_s_glitch_does_not_delay_a_rupture(sofc_model):
    (run,) = sofc.simulate([sofc.Scenario(13, 2600, faults=(Fault(sofc.RUPTURE, 2500),))])
    values = _glitched(run.values, 4, [2400], 2, 2.0)
    values[:, 22] = np.nan
    assert first(diagnosed(sofc_model, run.times, values), sofc.RUPTURE).time < 2540


def test_spikes_on_the_edge_of_the_limit_raise_one_alarm(sofc_model):
    (run,) = sofc.simulate([sofc.Scenario(14, 3000)])
    values = _glitched(run.values, 7, range(100, 3000, 170), 1, 60)
    assert [f.active for f in diagnosed(sofc_model, run.times, values).findings] == [True]
