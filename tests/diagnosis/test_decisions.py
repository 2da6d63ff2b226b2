"""Holds, clearing, and knowing when the model does not know."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.core.calibration import calibrate_model
from agent.core.caution import may_shut_down
from agent.core.holds import DOUBTFUL, SURE, Conditions, resolve_holds
from agent.core.monitor import Monitor
from agent.core.opinion import Opinion
from agent.core.water import advise
from fcwatch.model import Model
from fcwatch.profile import AlarmSettings
from simulator_bridge import pemfc, sofc
from simulator_bridge.scenario import Fault
from tests.support.diagnosis import diagnosed, first, raised


def _conditions(model, active=()):
    holds = resolve_holds(model.card, {"flooding": AlarmSettings(raise_after=2, clear_after=3)})
    return Conditions(model.card, holds, active)


def _hops(conditions, verdicts, weight=SURE):
    for verdict in verdicts:
        conditions.advance(verdict, weight, False, None)
    return "flooding" in conditions.active


def test_a_fault_is_raised_after_its_hold_and_a_faint_one_later(pemfc_model):
    assert not _hops(_conditions(pemfc_model), ["flooding"] * 3)
    assert _hops(_conditions(pemfc_model), ["flooding"] * 4)
    assert not _hops(_conditions(pemfc_model), ["flooding"] * 15, weight=1)
    assert _hops(_conditions(pemfc_model), ["flooding"] * 16, weight=1)


def test_a_flickering_fault_is_raised_and_a_passing_one_is_not(pemfc_model):
    assert _hops(_conditions(pemfc_model), ["flooding", "flooding", "healthy"] * 4)
    assert not _hops(_conditions(pemfc_model), ["flooding", "healthy", "healthy"] * 40)


@pytest.mark.parametrize("verdict", ["air_leak", "anomaly", "no_verdict", "stopped", DOUBTFUL])
def test_only_a_sustained_healthy_clears_a_fault(pemfc_model, verdict):
    conditions = _conditions(pemfc_model, active=["flooding"])
    assert _hops(conditions, [verdict] * 500 + ["healthy"] * 5)
    assert not _hops(conditions, ["healthy"])


def test_a_mended_fault_clears_with_no_other_alarm(pemfc_model, healthy, leaking):
    values = np.where((healthy.times < 130)[:, None], leaking.values, healthy.values)
    outcome = diagnosed(pemfc_model, healthy.times, values)
    assert raised(outcome) == ["air_leak"]
    assert first(outcome, "air_leak", active=False).time > 145


def test_a_unit_can_have_a_longer_hold(pemfc_model, leaking):
    monitor = Monitor()
    track = monitor.open("unit", pemfc_model, {"air_leak": AlarmSettings(raise_after=60)})
    track.extend(np.column_stack([leaking.times, leaking.values]))
    (finding,) = monitor.step()
    assert 160 <= finding.time < 170


def test_the_evidence_of_a_leak_is_its_pressures(pemfc_model, leaking):
    evidence = first(diagnosed(pemfc_model, leaking.times, leaking.values), "air_leak").evidence
    assert evidence[0].signal.endswith("_pressure")
    assert evidence[0].unit == "Pa"


@pytest.mark.parametrize("fault", pemfc.FAULTS)
def test_a_severe_fault_is_still_named(pemfc_model, fault):
    (run,) = pemfc.simulate([pemfc.Scenario(21, 150, faults=(Fault(fault, 90, 0.4),))])
    assert diagnosed(pemfc_model, run.times, run.values).diagnoses[-1] == fault


def test_kilopascals_for_pascals_is_an_anomaly_of_the_pressures(pemfc_model, healthy):
    values = healthy.values / [1, 1, 1, 1000, 1, 1, 1000, 1000]
    outcome = diagnosed(pemfc_model, healthy.times, values)
    assert raised(outcome) == ["anomaly"]
    assert first(outcome, "anomaly").evidence[0].signal.endswith("_pressure")


def test_a_load_beyond_training_is_an_anomaly_that_names_the_load(pemfc_model):
    (run,) = pemfc.simulate([pemfc.Scenario(22, 60, scale=2, load_range=(250, 300))])
    outcome = diagnosed(pemfc_model, run.times, run.values)
    assert raised(outcome) == ["anomaly"]
    assert first(outcome, "anomaly").evidence[0].signal == "stack_current"


def test_an_untrained_fault_is_an_anomaly_that_names_its_signal(pemfc_model, healthy):
    values = healthy.values.copy()
    values[1000:, 1] *= 0.93
    outcome = diagnosed(pemfc_model, healthy.times, values)
    assert raised(outcome) == ["anomaly"]
    assert first(outcome, "anomaly").evidence[0].signal == "stack_voltage"


def test_low_water_warns_from_the_flows_before_carbon_forms(sofc_model):
    (run,) = sofc.simulate([sofc.Scenario(23, 300, ratio=1.7)])
    outcome = diagnosed(sofc_model, run.times, run.values)
    action = first(outcome, "low_water_to_carbon").action
    assert raised(outcome) == ["low_water_to_carbon"]
    assert (action.type, action.target_ratio) == ("adjust_water_to_carbon_ratio", 3.0)
    assert action.ratio == pytest.approx(1.7, abs=0.05)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(water=st.floats(-1, 20), fuel=st.floats(0, 10))
def test_advice_never_asks_for_less_water_or_more_than_the_maximum(sofc_model, water, fuel):
    profile = sofc_model.profile
    action = advise(profile.water_to_carbon, profile.rule("carbon_deposition").action, water, fuel)
    if action.type == "inspect":
        assert action.water_flow is None
        assert fuel <= 0.3 or water > 11.7 or 1.242 * water / fuel > 2.9
    else:
        assert water < action.water_flow <= 12
        assert 1.242 * action.water_flow / fuel == pytest.approx(action.target_ratio, abs=0.03)


def test_a_shutdown_that_unit_differences_could_explain_is_only_an_anomaly(sofc_model):
    holds = resolve_holds(sofc_model.card, {})
    fresh, ruptured = (
        Conditions(sofc_model.card, holds, ()),
        Conditions(sofc_model.card, holds, [sofc.RUPTURE]),
    )
    for _ in range(50):
        fresh.advance(sofc.RUPTURE, 0, False, False)
        ruptured.advance(sofc.RUPTURE, 0, False, False)
    assert (fresh.active, ruptured.active) == ({"anomaly"}, {sofc.RUPTURE})


def _calibrated(model, plant, unit, seconds):
    (run,) = plant.simulate([plant.Scenario(unit, seconds, unit_seed=unit)])
    return Model(model.network, calibrate_model(model, "healthy", run.times, run.values), "")


def test_carbon_is_named_soon_after_a_cold_start(sofc_model):
    carbon = Fault(sofc.CARBON, 12_500, 0.4)
    (run,) = sofc.simulate([sofc.Scenario(31, 14_000, faults=(carbon,), start="cold")])
    assert 12_500 < first(diagnosed(sofc_model, run.times, run.values), sofc.CARBON).time < 13_500


def test_thermocouples_that_jump_together_call_for_no_shutdown(sofc_model):
    (run,) = sofc.simulate([sofc.Scenario(32, 3200)])

    values = run.values.copy()
    values[2000:, 10:23] += 150  # every exchanger and burner thermocouple together, as in a hard relight
    assert raised(diagnosed(sofc_model, run.times, values)) == ["anomaly"]


@pytest.mark.parametrize(
    ("level", "change", "trusted", "on_known", "on_stranger"),
    [
        (0.8, 0.8, True, False, False),
        (1.5, 0.2, True, True, False),  # as far as an uncalibrated unit's sensors can disagree
        (1.5, 1.5, False, True, True),
        (0.8, 2.9, True, False, False),  # a jump that all thermocouples share, through their unequal gains
        (4.0, 0.2, True, True, True),
        (np.nan, np.nan, True, True, False),  # the sensor beside the leak is lost
        (np.nan, np.nan, False, False, False),
    ],
)
def test_a_shutdown_takes_evidence_beside_the_classifier_s(level, change, trusted, on_known, on_stranger):
    one = np.ones(1)
    opinion = Opinion(
        one, one, 0 * one, one, one, np.array([trusted]), one, np.array([[level, change]]), one > 0
    )
    assert [may_shut_down(opinion, stranger)[0] for stranger in (False, True)] == [on_known, on_stranger]


@pytest.mark.parametrize(
    ("change", "insistent", "allowed"), [(1, False, False), (2.5, False, True), (1, True, True)]
)
def test_without_its_key_sensor_a_shutdown_in_a_start_up_is_sudden_or_lasts(change, insistent, allowed):
    one = np.ones(1)
    opinion = Opinion(one, one, 0 * one, one, one, one > 0, change * one, np.full((1, 2), np.nan), one < 0)
    assert may_shut_down(opinion, False, insistent)[0] == allowed


@pytest.mark.parametrize(("exchanger", "key"), [("exhaust_air", 10), ("fuel_air", 14)])
def test_a_slow_rupture_in_a_start_up_is_named_without_its_key_sensor(steady_sofc, exchanger, key):
    faults = (Fault(sofc.RUPTURE, 3000, 0.2, ramp=600),)
    scenario = sofc.Scenario(54, 5000, faults=faults, unit_seed=34, start="cold", exchanger=exchanger)
    (run,) = sofc.simulate([scenario])
    run.values[500:, key] = 3000
    assert first(diagnosed(steady_sofc[0], run.times, run.values), sofc.RUPTURE).time > 3000


@pytest.mark.parametrize("exchanger", ["exhaust_air", "fuel_air"])
def test_a_rupture_on_an_uncalibrated_unit_is_still_named(sofc_model, exchanger):
    faults = (Fault(sofc.RUPTURE, 900, 0.1),)
    (run,) = sofc.simulate([sofc.Scenario(33, 1000, faults=faults, unit_seed=33, exchanger=exchanger)])
    assert 900 < first(diagnosed(sofc_model, run.times, run.values), sofc.RUPTURE).time <= 930


def test_a_small_shift_is_an_anomaly_only_if_it_lasts_and_no_longer_than_it_does(sofc_model):
    model = _calibrated(sofc_model, sofc, 34, 7200)
    (run,) = sofc.simulate([sofc.Scenario(35, 12_000, unit_seed=34)])

    def outcome(seconds):
        values = run.values.copy()
        values[:, 18] += 3.2 * np.interp(
            run.times, [2000, 2400, 2400 + seconds, 2800 + seconds], [0, 1, 1, 0]
        )
        return diagnosed(model, run.times, values)

    brief, lasting = outcome(1000), outcome(8000)
    assert (raised(brief), raised(lasting)) == ([], ["anomaly"])
    assert 10_400 < first(lasting, "anomaly", active=False).time < 11_200


def test_a_small_step_of_no_known_kind_is_an_anomaly_though_drift_could_reach_as_far(pemfc_model):
    model = _calibrated(pemfc_model, pemfc, 36, 300)
    (run,) = pemfc.simulate([pemfc.Scenario(37, 240, unit_seed=36, drift="constant")])
    assert not raised(diagnosed(model, run.times, run.values))
    values = run.values.copy()
    values[1200:, 1] += 0.8  # V of the stack
    assert raised(diagnosed(model, run.times, values)) == ["anomaly"]


def test_a_calibration_carries_to_loads_that_its_log_did_not_cover(pemfc_model):
    low, high = pemfc.simulate(
        [pemfc.Scenario(38, 300, unit_seed=38, load_range=span) for span in ((100, 210), (240, 300))]
    )
    model = Model(pemfc_model.network, calibrate_model(pemfc_model, "low", low.times, low.values), "")
    assert raised(diagnosed(pemfc_model, high.times, high.values))
    assert not raised(diagnosed(model, high.times, high.values))


def test_a_calibration_is_not_led_astray_by_the_moments_after_load_steps(pemfc_model):
    """Two logs of one unit differ most in where their steps fell between two samples."""
    runs = pemfc.simulate([pemfc.Scenario(seed, 300, unit_seed=39) for seed in range(40, 52)])
    extractor, calm = pemfc_model.network.extractor, np.zeros((1, 5))
    design = extractor.baseline.adjusted(extractor.baseline.terms(calm))[0]
    offsets = np.array(
        [design @ calibrate_model(pemfc_model, "log", run.times, run.values).correction for run in runs]
    )
    offsets -= offsets.mean(axis=0)
    (precision,) = extractor.signatures.precisions(calm[:, 0], calm[:, 0])
    assert np.vecdot(offsets @ precision, offsets).mean() < 0.04  # of a block's noise variance


@pytest.fixture(scope="module")
def steady_sofc(sofc_model):
    (run,) = sofc.simulate([sofc.Scenario(53, 8000, unit_seed=34)])
    return _calibrated(sofc_model, sofc, 34, 7200), run


def _drifted(steady_sofc, column, kelvin):
    model, run = steady_sofc
    values = run.values.copy()
    values[:, column] += np.interp(run.times, [2000, 4500], [0, kelvin])
    return diagnosed(model, run.times, values)


_AS_A_LEAK = [(10, -40), (14, 40)]  # the thermocouples beside the leaks, and the way that those move them
# Known flaw: these alarm at a drift of about 4 K, when the reformer's own misfit still ranks higher.
_RANKS = {(20, -40): 2, (22, -40): 1}


@pytest.mark.parametrize(("column", "kelvin"), sorted({*product(range(10, 23), (-40, 40))} - {*_AS_A_LEAK}))
def test_a_drifting_thermocouple_is_an_anomaly_that_names_it(sofc_model, steady_sofc, column, kelvin):
    outcome = _drifted(steady_sofc, column, kelvin)
    assert set(raised(outcome)) == {"anomaly"}
    evidence = first(outcome, "anomaly").evidence
    assert evidence[_RANKS.get((column, kelvin), 0)].signal == list(sofc_model.profile.signals)[column]


@pytest.mark.parametrize(("column", "kelvin"), _AS_A_LEAK)
def test_one_that_drifts_as_a_leak_would_move_it_is_an_anomaly_first(steady_sofc, column, kelvin):
    assert raised(_drifted(steady_sofc, column, kelvin))[0] == "anomaly"


@pytest.mark.parametrize("exchanger", ["exhaust_air", "fuel_air"])
def test_a_rupture_that_opens_as_slowly_is_still_named(steady_sofc, exchanger):
    faults = (Fault(sofc.RUPTURE, 2000, 0.15, ramp=2500),)
    (run,) = sofc.simulate([sofc.Scenario(53, 4500, faults=faults, unit_seed=34, exchanger=exchanger)])
    assert first(diagnosed(steady_sofc[0], run.times, run.values), sofc.RUPTURE).time > 2000


@pytest.mark.parametrize(
    ("meter", "gain"),
    [("stack_current", 0.6), ("fuel_flow", 1.4), ("fuel_flow", 0.6)],
)
def test_a_wrong_meter_is_no_reason_to_shut_down(steady_sofc, meter, gain):
    model, run = steady_sofc
    for start in (1000, 2500):
        values = run.values.copy()
        values[start:, list(model.profile.signals).index(meter)] *= gain
        alarms = raised(diagnosed(model, run.times, values))
        assert "anomaly" in alarms
        assert sofc.RUPTURE not in alarms


@pytest.mark.parametrize("unit", range(300, 306))
def test_an_uncalibrated_unit_s_oddness_does_not_hide_a_rupture_from_before_the_start(sofc_model, unit):
    (run,) = sofc.simulate(
        [sofc.Scenario(unit - 100, 4200, faults=(Fault(sofc.RUPTURE, 2500),), unit_seed=unit)]
    )
    assert first(diagnosed(sofc_model, run.times[4000:], run.values[4000:]), sofc.RUPTURE).time < 4040
