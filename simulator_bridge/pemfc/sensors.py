"""The eight measured signals: their true values, and what a unit's sensors make of them."""

import math

import numpy as np

from fcwatch.arrays import Floats
from simulator_bridge.pemfc.load import feed_forward
from simulator_bridge.pemfc.parameters import CELLS, Parameters
from simulator_bridge.pemfc.plant import Plant, State
from simulator_bridge.pemfc.quantity import ON_ARRAYS
from simulator_bridge.pemfc.scenario import Scenario
from simulator_bridge.pemfc.voltage import cell_voltage

FULL_SCALE = {
    "stack_current": 400.0,  # A
    "stack_voltage": 400.0,  # V
    "compressor_speed": 12_000.0,  # rad/s
    "compressor_outlet_pressure": 400_000.0,  # Pa
    "compressor_voltage": 300.0,  # V
    "compressor_current": 100.0,  # A
    "hydrogen_inlet_pressure": 400_000.0,  # Pa
    "air_inlet_pressure": 400_000.0,  # Pa
}
SIGNALS = tuple(FULL_SCALE)
SENSOR_SPREAD = 0.005  # of the reading for gain, of full scale for offset
DECIMALS = 3


def true_signals(unit: Parameters, state: State, current: Floats) -> Floats:
    """The signals with no sensor error, in the order of `SIGNALS` along a new last axis."""
    plant = Plant(unit, ON_ARRAYS)
    p_ca, _ = plant.cathode(state.m_o2, state.m_n2, state.m_water_ca)
    p_an, _ = plant.anode(state.m_h2, state.m_water_an)
    v_st = CELLS * cell_voltage(unit, current, state.m_h2 * plant.h2_gain, state.m_o2 * plant.o2_gain, p_ca)
    v_cm = feed_forward(current, ON_ARRAYS)
    i_cm = plant.motor_current(v_cm, state.speed)
    return np.stack([current, v_st, state.speed, state.p_sm, v_cm, i_cm, p_an, p_ca], axis=-1)


class Sensors:
    """`spread` draws this unit's gain and offset errors; without it there are none."""

    def __init__(
        self, scenario: Scenario, spread: np.random.Generator | None, noise: np.random.Generator
    ) -> None:
        size = np.array([scenario.scale if name.endswith("_current") else 1.0 for name in SIGNALS])
        full_scale = size * np.array(list(FULL_SCALE.values()))
        shape = (2, len(SIGNALS))
        gain, offset = (
            np.zeros(shape) if spread is None else spread.uniform(-SENSOR_SPREAD, SENSOR_SPREAD, shape)
        )
        self._gain = size * (1 + gain)
        self._offset = offset * full_scale
        self._deviation = (
            scenario.noise * full_scale if scenario.variance is None else math.sqrt(scenario.variance)
        )
        self._noise = noise

    def read(self, true: Floats) -> Floats:
        noise = self._deviation * self._noise.standard_normal(true.shape)
        readings: Floats = np.round(true * self._gain + self._offset + noise, DECIMALS)
        return readings
