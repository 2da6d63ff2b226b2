"""What a PEMFC scenario promises: loads, faults, stops, units, noise, drift and repeatability."""

import math
from dataclasses import replace

import numpy as np
import pytest

from fcwatch.errors import InputError
from fcwatch.profile_file import load_profile
from simulator_bridge.pemfc import FAULTS, PERIOD, SIGNALS, Scenario, Simulation, simulate
from simulator_bridge.pemfc.integration import ARRAYS_PAY_FROM
from simulator_bridge.pemfc.sensors import FULL_SCALE
from simulator_bridge.scenario import Fault, Stop

STEADY = Scenario(seed=0, duration=1, load_range=(191, 191), noise=0)
EVENTFUL = Scenario(5, 25, (Fault("air_leak", 3, ramp=4),), (Stop(9, 9),), unit_seed=2, drift="gradual")


def run_of(scenario=STEADY, **changes):
    return simulate([replace(scenario, **changes)])[0]


def signal(run, name):
    return run.values[:, SIGNALS.index(name)]


def test_signals_faults_and_period_are_the_profiles():
    profile = load_profile("pemfc")
    assert (tuple(profile.signals), profile.period) == (SIGNALS, PERIOD)
    assert set(FAULTS) <= set(profile.alarms)


@pytest.mark.parametrize(
    "expected",
    [
        (100, 252.11, 5695.1, 154_090, 100.754, 11.35, 143_820, 145_840),
        (191, 242.54, 8370.4, 223_820, 161.906, 28.20, 209_080, 208_730),
        (300, 230.40, 11_004.5, 338_400, 235.154, 55.65, 316_630, 314_220),
    ],
)
def test_run_begins_and_stays_in_the_steady_state(expected):
    """The values come from a separate solution of the same equations."""
    run = run_of(load_range=(expected[0],) * 2)
    np.testing.assert_allclose(run.values, np.tile(expected, (10, 1)), rtol=5e-4)


def test_run_does_not_depend_on_its_batch():
    others = [Scenario(seed, duration=1 + 2 * seed, unit_seed=seed) for seed in range(ARRAYS_PAY_FROM + 4)]
    alone, among = run_of(EVENTFUL), simulate([*others, EVENTFUL])
    np.testing.assert_array_equal(among[-1].values, alone.values)
    assert [len(run.times) for run in among[:3]] == [10, 30, 50]


def test_endless_stream_in_any_pieces_equals_the_whole_run():
    scenario = replace(EVENTFUL, drift="constant")
    stream = Simulation(replace(scenario, duration=math.inf))
    pieces = [next(stream.runs(rows)) for rows in (1, 1, 77, 171)]
    whole = run_of(scenario)
    for field in ("times", "values", "labels"):
        np.testing.assert_array_equal(
            np.concatenate([getattr(p, field) for p in pieces]), getattr(whole, field)
        )


@pytest.mark.parametrize(
    ("fault", "name", "direction"),
    [
        ("compressor_friction", "compressor_speed", -1),
        ("motor_overheating", "compressor_speed", -1),
        ("flooding", "air_inlet_pressure", +1),
        ("air_leak", "air_inlet_pressure", -1),
    ],
)
def test_fault_acts_from_its_onset_in_proportion_to_its_size(fault, name, direction):
    healthy = signal(run_of(duration=8), name)
    small, large = (run_of(duration=8, faults=(Fault(fault, 2, size),)) for size in (0.05, None))
    assert list(large.labels) == ["healthy"] * 20 + [fault] * 60
    np.testing.assert_array_equal(signal(large, name)[:20], healthy[:20])
    shifts = [direction * (signal(run, name)[-1] - healthy[-1]) for run in (small, large)]
    assert shifts[0] > 0
    assert shifts[1] / shifts[0] == pytest.approx(2, rel=0.1)


def test_ramped_fault_is_half_as_large_half_way():
    ramped = run_of(duration=31, faults=(Fault("compressor_friction", 0, 0.2, ramp=60),))
    present = run_of(faults=(Fault("compressor_friction", 0, 0.1),))
    np.testing.assert_allclose(ramped.values[300], present.values[0], rtol=3e-3)


def test_severe_faults_extreme_loads_and_stops_stay_smooth_and_within_the_sensors_ranges():
    mixes = [(), *((name,) for name in FAULTS), tuple(FAULTS)]
    scenarios = [
        Scenario(
            seed,
            40,
            tuple(Fault(name, 1, 0.5) for name in mix),
            (Stop(15, 14),),
            seed,
            noise=0,
            load_range=load,
        )
        for seed, mix in enumerate(mixes)
        for load in ((340, 340), (40, 40), (40, 340))
    ]
    values = np.array([run.values for run in simulate(scenarios)])
    low, high = np.array([each.range for each in load_profile("pemfc").signals.values()]).T
    assert ((low < values) & (values < high)).all()
    settled = np.concatenate([values[0::3, 120:150], values[1::3, 120:150], values[:6, 260:290]])
    assert (abs(np.diff(settled, axis=1)) < 1e-4 * np.array(list(FULL_SCALE.values()))).all()


def test_stop_turns_the_plant_off_and_it_comes_back():
    run = run_of(duration=45, stops=(Stop(at=2, duration=20),))
    assert signal(run, "stack_current")[200] == 0
    assert signal(run, "compressor_speed")[200] < 1
    assert signal(run, "air_inlet_pressure")[200] == pytest.approx(101_325, abs=50)
    np.testing.assert_array_equal(run.labels == "stopped", signal(run, "stack_current") < 60)
    np.testing.assert_allclose(run.values[-1], run.values[0], rtol=1e-4)


def test_random_load_steps_and_ramps_within_its_range():
    current = signal(run_of(duration=300, load_range=(120, 280)), "stack_current")
    changes = abs(np.diff(current))
    assert 120 <= current.min() < 140 < 260 < current.max() <= 280
    assert 60 < changes.max() <= 100
    assert 0.6 < np.mean(changes == 0) < 0.95


def test_standard_load_is_the_published_profile_repeated():
    current = signal(run_of(duration=33, load="standard"), "stack_current")
    assert current[[0, 19, 20, 60, 100, 140, 220, 300, 320]].tolist() == [
        100,
        100,
        180,
        220,
        200,
        260,
        320,
        100,
        180,
    ]


def test_noise_is_a_share_of_full_scale_or_a_given_variance():
    usual, paper = run_of(duration=100, noise=0.0025), run_of(duration=100, variance=0.5)
    np.testing.assert_allclose(
        usual.values.std(axis=0), 0.0025 * np.array(list(FULL_SCALE.values())), rtol=0.1
    )
    np.testing.assert_allclose(paper.values.var(axis=0), 0.5, rtol=0.2)


def test_unit_seed_alone_fixes_the_unit():
    nominal, unit, again = run_of(), run_of(unit_seed=0), run_of(unit_seed=0, seed=9)
    np.testing.assert_array_equal(unit.values, again.values)
    assert (unit.values != nominal.values).all()
    assert (unit.values != run_of(unit_seed=1).values).all()
    np.testing.assert_allclose(unit.values, nominal.values, rtol=0.08)


def test_gradual_drift_moves_from_none_to_the_constant_one():
    none, constant, gradual = (run_of(duration=60, drift=kind) for kind in ("none", "constant", "gradual"))
    np.testing.assert_array_equal(gradual.values[0], none.values[0])
    np.testing.assert_allclose(
        gradual.values[-1] - none.values[-1], constant.values[0] - none.values[0], rtol=0.05
    )
    assert abs(constant.values[0] / none.values[0] - 1).max() > 1e-3


def test_plant_of_twice_the_size_draws_twice_the_currents():
    np.testing.assert_allclose(
        run_of(scale=2).values[0] / run_of().values[0], [2, 1, 1, 1, 1, 2, 1, 1], rtol=1e-4
    )


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"faults": (Fault("rust", 1),)}, "no fault 'rust'"),
        ({"faults": (Fault("flooding", 1, 10),)}, "size 10"),
        ({"faults": (Fault("flooding", 1), Fault("flooding", 2))}, "twice"),
        ({"load_range": (100, 500)}, "within 40 to 340 A"),
    ],
)
def test_scenario_beyond_the_model_is_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        replace(STEADY, **changes)
