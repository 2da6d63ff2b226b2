"""SOFC scenarios, as the trainer and the bridge use them."""

import math
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest

from fcwatch.errors import InputError
from fcwatch.profile_file import load_profile
from simulator_bridge.scenario import Fault, Stop
from simulator_bridge.sofc import CARBON, RUPTURE, Scenario, Simulation, paper_scenario, simulate

PROFILE = load_profile("sofc")
NAMES = list(PROFILE.signals)


def run_of(scenario):
    return simulate([scenario])[0]


def signal(run, name):
    return run.values[:, NAMES.index(name)]


def phases(run):
    return [label for label, _ in groupby(run.labels.tolist())]


def ratio(run):
    return 1.242 * signal(run, "water_flow") / signal(run, "fuel_flow")


def change(fault, **settings):
    """What a fault does to each signal, against the same run without it."""
    scenario = Scenario(4, 3000, noise=0, **settings)
    difference = run_of(replace(scenario, faults=[fault])).values - run_of(scenario).values
    assert not difference[: int(fault.onset)].any()
    return dict(zip(NAMES, difference.T, strict=True))


def test_a_run_is_the_same_alone_in_a_batch_and_in_steps():
    faults = [Fault(CARBON, 100, ramp=200), Fault(RUPTURE, 700)]
    scenarios = [
        Scenario(seed, 1500 - seed, faults[: seed % 3], [Stop(900, 200)], seed, ("hot", "cold")[seed % 2])
        for seed in range(30)
    ]
    for scenario, batched in list(zip(scenarios, simulate(scenarios), strict=True))[::5]:
        for parts in ([run_of(scenario)], list(Simulation(scenario).runs(7))):
            for field in ("times", "values", "labels"):
                joined = np.concatenate([getattr(part, field) for part in parts])
                np.testing.assert_array_equal(joined, getattr(batched, field))


def test_healthy_runs_vary_within_the_documented_ranges():
    runs = simulate([Scenario(seed, 4000, noise=0) for seed in range(8)])
    assert all(phases(run) == ["healthy"] for run in runs)
    ratios = np.concatenate([ratio(run) for run in runs])
    currents = np.concatenate([signal(run, "stack_current") for run in runs])
    assert 2.19 < ratios.min() < 2.4 and 3.0 < ratios.max() < 3.21
    assert 20 <= currents.min() < 25 and 47 < currents.max() <= 52


def test_a_cold_unit_starts_stops_and_restarts():
    run = run_of(Scenario(1, 24_000, stops=[Stop(14_000, 2000)], start="cold", unit_seed=2))
    assert phases(run) == ["starting", "healthy", "stopped", "starting", "healthy"]
    assert run.values[0, 5:23].max() < 40
    loaded = np.argmax(signal(run, "stack_current") > 2)
    assert signal(run, "burner_temperature_1")[loaded] > 600
    running = np.any([signal(run, name) > level for name, level in PROFILE.running.items()], axis=0)
    assert running[5:14_000].all() and not running[14_070:16_000].any() and running[16_010:].all()
    assert (signal(run, "fuel_flow")[14_000:16_000] > 0.1).all()
    low, high = np.array([spec.range for spec in PROFILE.signals.values()]).T
    assert ((low < run.values) & (run.values < high)).all()


def test_overlapping_stops_last_until_the_later_end():
    run = run_of(Scenario(1, 1500, stops=[Stop(200, 100), Stop(0, 1000)]))
    assert phases(run) == ["stopped", "starting"]
    assert (run.labels == "stopped").sum() == 1000


def test_carbon_warms_the_reformer_lowers_the_voltage_and_leaves_the_flows():
    effect = change(Fault(CARBON, 500, 0.4, ramp=300))
    assert effect["reformer_temperature_2"][-1] > 10
    assert effect["stack_voltage"][-1] < 0
    assert not effect["water_flow"].any() and not effect["fuel_flow"].any()


def test_carbon_is_labelled_from_a_tenth_of_the_activity_lost():
    run = run_of(Scenario(1, 1200, [Fault(CARBON, 100, 0.4, ramp=1000)], ratio=3.0))
    assert np.argmax(run.labels == CARBON) == pytest.approx(350, abs=1)


def test_steam_stops_carbon_from_growing_and_removes_none():
    unit = Simulation(Scenario(1, math.inf, [Fault(CARBON, 0, 0.3)], ratio=2.3))
    unit.advance(1)
    assert unit.activity == pytest.approx(0.7, abs=1e-4)
    deposit = unit.carbon
    unit.advance(2000)
    grown = unit.carbon
    assert grown > deposit + 0.03
    unit.set_water_flow(50)
    after = unit.advance(2000)
    assert signal(after, "water_flow").mean() == pytest.approx(12, abs=0.01)
    assert unit.carbon == grown
    assert phases(after) == [CARBON]


@pytest.mark.parametrize(("held", "cokes"), [(0.0, True), (0.9, True), (1.6, False), (2.2, False)])
def test_a_clean_catalyst_cokes_only_below_the_equilibrium_limit(held, cokes):
    unit = Simulation(Scenario(2, 5000, ratio=held))
    run = unit.advance(5000)
    assert np.isfinite(run.values).all()
    assert (unit.carbon > 0) == cokes
    assert phases(run) == (["healthy", CARBON] if cokes else ["healthy"])


def test_air_leaking_into_the_exhaust_cools_it_at_once():
    effect = change(Fault(RUPTURE, 500, 0.2), exchanger="exhaust_air")
    assert (effect["exchanger_temperature_1"] - effect["burner_temperature_7"])[520] < -20


def test_fuel_leaking_into_the_air_heats_it_and_lowers_the_voltage():
    effect = change(Fault(RUPTURE, 500, 0.1), exchanger="fuel_air")
    assert effect["exchanger_temperature_5"][520] > 30
    assert effect["stack_voltage"][520] < -0.05


@pytest.mark.parametrize(
    ("faults", "start", "expected"),
    [
        ([Fault(CARBON, 100), Fault(RUPTURE, 200)], "hot", ["healthy", CARBON, RUPTURE]),
        ([Fault(RUPTURE, 100), Fault(CARBON, 200)], "hot", ["healthy", RUPTURE]),
        ([Fault(RUPTURE, 100)], "cold", ["starting", RUPTURE]),
    ],
)
def test_a_rupture_outranks_carbon_and_starting(faults, start, expected):
    assert phases(run_of(Scenario(1, 300, faults, start=start))) == expected


def test_shutting_down_unloads_the_stack_for_good():
    unit = Simulation(Scenario(1, math.inf, [Fault(RUPTURE, 10)], [Stop(500, 100)]))
    before = unit.advance(100)
    unit.set_water_flow(10)
    unit.shut_down()
    after = unit.advance(3000)
    assert phases(after) == ["stopped"]
    assert signal(after, "stack_current")[0] == pytest.approx(signal(before, "stack_current")[-1], abs=1)
    assert signal(after, "stack_current")[60:].max() < 1
    assert signal(after, "water_flow")[70:].max() < 1
    assert (after.values[-1, 5:23] < before.values[-1, 5:23] - 50).all()


def test_noise_and_unit_spread_have_their_stated_sizes():
    quiet = Scenario(1, 2000, noise=0)
    nominal = run_of(quiet).values
    noise = (run_of(Scenario(1, 2000)).values - nominal).std(axis=0)
    assert noise[5:23] == pytest.approx(1.0, rel=0.1)
    assert noise[NAMES.index("stack_current")] == pytest.approx(0.15, rel=0.1)
    spread = np.abs(run_of(replace(quiet, unit_seed=5)).values / nominal - 1)[:, 5:]
    assert 0.002 < spread.max() < 0.03


def test_twice_the_plant_has_twice_the_flows_and_current():
    single, double = (run_of(Scenario(1, 300, scale=scale)).values for scale in (1, 2))
    factors = [2 if name.endswith(("flow", "current")) else 1 for name in NAMES]
    np.testing.assert_allclose(double, single * factors, atol=0.002)


def test_the_paper_scenario_keeps_its_timeline():
    run = run_of(paper_scenario(0))
    assert len(run.times) == 630_000
    assert phases(run) == ["starting", "healthy", CARBON, RUPTURE]
    changes = np.flatnonzero(run.labels[1:] != run.labels[:-1]) + 1
    assert changes == pytest.approx([300_000, 410_000, 590_000], abs=60)
    assert signal(run, "stack_current")[:80_000].max() < 1
    assert signal(run, "stack_voltage")[20_000:80_000].min() > 24


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"faults": [Fault("flooding", 0)]}, "no fault 'flooding'"),
        ({"faults": [Fault(CARBON, 0, 1.0)]}, "at most 0.95"),
        ({"faults": [Fault(RUPTURE, -1)]}, "onset"),
        ({"stops": [Stop(5, 0)]}, "a stop"),
        ({"noise": math.nan}, "noise"),
        ({"ratio": 9}, "ratio"),
    ],
)
def test_an_impossible_scenario_is_refused(settings, complaint):
    with pytest.raises(InputError, match=complaint):
        Scenario(1, 100, **settings)
