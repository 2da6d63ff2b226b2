"""The SOFC plant against conservation laws and chemistry."""

import math

import numpy as np
import pytest

from simulator_bridge.sofc import gas
from simulator_bridge.sofc.gas import Fuel
from simulator_bridge.sofc.hardware import Hardware, draw_hardware
from simulator_bridge.sofc.maths import FLOATS
from simulator_bridge.sofc.plant import Drive, Plant
from simulator_bridge.sofc.reformer import FEED_TEMPERATURE, Reformer, graphite_limit, shift

LITRE = gas.GAS_FLOW
FULL_LOAD = Drive(3.1 * LITRE, 2.6 * LITRE, 42 * LITRE, 15 * LITRE, 8.1 * LITRE, 165 * LITRE, 52.0, 25.0)
DRIVES = {
    "load step": FULL_LOAD._replace(methane=2 * LITRE, water=5 * LITRE, demand=25.0),
    "too little steam": FULL_LOAD._replace(water=2.5 * LITRE),
    "fouled": FULL_LOAD._replace(fouled=1.0, water=7 * LITRE),
    "air leak": FULL_LOAD._replace(air_leak=0.3),
    "fuel leak that starves the stack": FULL_LOAD._replace(fuel_leak=0.45),
    "purge": FULL_LOAD._replace(methane=0.2 * LITRE, water=0.6 * LITRE, burner_methane=0.0, demand=0.0),
}


def settled(drive=FULL_LOAD, unit_seed=None):
    plant = Plant(draw_hardware(unit_seed), FLOATS)
    plant.settle(drive)
    return plant


def total_air(drive):
    return drive.reformer_air + drive.bypass_air + drive.main_air


@pytest.mark.parametrize("drive", DRIVES.values(), ids=DRIVES)
def test_each_element_that_enters_is_vented_or_held(drive):
    plant = settled(unit_seed=3)
    methane = drive.methane + drive.burner_methane
    for _ in range(200):
        held = plant.reformer.carbon
        plant.step(drive)
        vents = [stream for stream, _ in plant.vents]
        laid_down = (plant.reformer.carbon - held) / 12.011
        assert sum(v.co2 for v in vents) + laid_down == pytest.approx(methane, rel=1e-9)
        assert sum(2 * v.h2o for v in vents) == pytest.approx(4 * methane + 2 * drive.water, rel=1e-9)
        assert sum(2 * v.o2 + v.h2o + 2 * v.co2 for v in vents) == pytest.approx(
            0.42 * total_air(drive) + drive.water, rel=1e-9
        )
        assert sum(v.n2 for v in vents) == pytest.approx(0.79 * total_air(drive), rel=1e-9)
        assert all(v.o2 > 0 for v in vents)


@pytest.mark.parametrize("drive", DRIVES.values(), ids=DRIVES)
def test_energy_that_enters_is_delivered_vented_lost_or_stored(drive):
    plant = settled(unit_seed=3)
    supplied = (
        (drive.methane + drive.burner_methane) * gas.HEATING_CH4
        + (drive.methane * gas.CP_CH4 + drive.water * gas.CP_H2O) * FEED_TEMPERATURE
        + (drive.burner_methane * gas.CP_CH4 + total_air(drive) * gas.AIR_CAPACITY) * drive.room
    )

    def stored():
        heat = sum(solid.mass * solid.temperature for solid in plant.solids)
        return heat + plant.reformer.carbon / 12.011 * gas.HEATING_CARBON

    for _ in range(200):
        before = stored()
        lost = sum(solid.loss * (solid.temperature - drive.room) for solid in plant.solids)
        current, voltage = plant.step(drive)[18:20]
        vented = sum(stream.capacity * temperature for stream, temperature in plant.vents)
        assert current * voltage + vented + lost + stored() - before == pytest.approx(supplied, abs=1e-5)


def test_full_load_gives_a_kilowatt_at_the_temperatures_of_the_paper():
    plant = settled()
    readings = plant.step(FULL_LOAD)
    assert readings[18] * readings[19] == pytest.approx(1000, rel=0.05)
    assert 600 < np.mean(readings[:5]) < 700
    assert 500 < readings[7] < 700
    assert 650 < plant.stack.body.temperature < 800


def test_a_settled_plant_stays_where_it_is():
    plant = settled()
    first = plant.step(FULL_LOAD)
    for _ in range(5000):
        last = plant.step(FULL_LOAD)
    assert last == pytest.approx(first, abs=0.05)


@pytest.mark.parametrize(
    ("celsius", "limit"), [(500, 1.30), (550, 1.45), (650, 1.33), (750, 1.07), (900, 0.99)]
)
def test_the_graphite_limit_follows_equilibrium(celsius, limit):
    assert graphite_limit(celsius, FLOATS) == pytest.approx(limit, abs=0.04)


def test_the_shift_reaches_its_equilibrium_constant():
    out = shift(Fuel(0.1, 2.0, 3.0, 1.0), 820.0, FLOATS)
    # The constant passes through 1 near 820 °C.
    assert out.co2 * out.h2 / (out.co * out.h2o) == pytest.approx(1.0, abs=0.15)


def equilibrium_conversion(ratio, celsius):
    """By bisection on the reforming constant, ln K = 30.114 - 26830 / T, in bar²."""
    low, high = 0.0, 1.0
    for _ in range(40):
        x = (low + high) / 2
        out = shift(Fuel(1 - x, ratio - x, 3 * x, x), celsius, FLOATS)
        quotient = out.co * out.h2**3 / (out.ch4 * out.h2o) * (1.013 / (1 + ratio + 2 * x)) ** 2
        low, high = (x, high) if quotient < math.exp(30.114 - 26830 / (celsius + 273.15)) else (low, x)
    return x


@pytest.mark.parametrize("ratio", [2.0, 3.0])
@pytest.mark.parametrize("celsius", [500, 600, 650, 700, 750])
def test_ample_catalyst_reforms_to_about_equilibrium(ratio, celsius):
    reformer = Reformer(Hardware(catalyst=10.0), FLOATS)
    for zone in reformer.zones:
        zone.temperature = celsius
    reformate, *_ = reformer.step(Fuel(1e-3, ratio * 1e-3), gas.fresh_air(0.03), 1000.0, 0.0, 25.0)
    assert 1 - reformate.ch4 / 1e-3 == pytest.approx(equilibrium_conversion(ratio, celsius), abs=0.08)
