"""All that surrounds one unit's plant: its controller, room, faults, instruments and labels."""

import math

import numpy as np

from fcwatch.arrays import Floats
from simulator_bridge.scenario import Run
from simulator_bridge.sofc import gas
from simulator_bridge.sofc.controller import STARTING, STOPPED, Controller, main_air
from simulator_bridge.sofc.plant import Drive
from simulator_bridge.sofc.reformer import BLINDING_CARBON
from simulator_bridge.sofc.scenario import CARBON, LARGEST, RUPTURE, Scenario

CARBON_THRESHOLD = 0.1
"""The loss of catalyst activity from which a row is labelled as carbon."""
SIZES = {CARBON: (0.2, 0.6), "exhaust_air": (0.08, 0.35), "fuel_air": (0.04, 0.15)}
"""The ranges from which a fault without a size draws one."""
LABELS = np.array(["healthy", "starting", "stopped", CARBON, RUPTURE])

# In the profile's order. A thermocouple's figure is the span that gives it 1 K at 0.25%.
FULL_SCALE = np.array([5.0, 5.0, 100.0, 50.0, 12.0, *[400.0] * 18, 60.0, 30.0])
GROWS_WITH_PLANT = np.array([True] * 5 + [False] * 18 + [True, False])
SENSOR_ERROR = 0.005  # gain, and offset as a fraction of full scale
DECIMALS = 3
TRICKLE = 1e-9  # mol/s through a closed valve, which keeps every mole fraction defined


def carbon_for(loss: Floats | float) -> Floats:
    """The grams of carbon that cost a clean catalyst this share of its activity."""
    return np.asarray(-BLINDING_CARBON * np.log1p(-loss))


class Rig:
    """Each `drive` plans the next seconds, and `record` turns the plant's answer to it into a run."""

    def __init__(self, scenario: Scenario) -> None:
        self.controller = Controller(scenario)
        self.time = 0
        self.water: float | None = None
        """mL/min at scale 1, in place of the controller's flow except in a stop."""
        random = np.random.default_rng([scenario.seed, 2])
        self._room, self._hour = random.uniform(18, 30), random.uniform(0, 24)
        drawn = "exhaust_air" if random.random() < 0.5 else "fuel_air"
        self._exchanger = scenario.exchanger or drawn
        self._faults = []
        for fault in scenario.faults:
            size = fault.size or random.uniform(*SIZES[CARBON if fault.name == CARBON else self._exchanger])
            self._faults.append((fault, size))

        self._noise = np.random.default_rng([scenario.seed, 3])
        scale = np.where(GROWS_WITH_PLANT, scenario.scale, 1.0)
        errors = np.zeros((2, len(FULL_SCALE)))
        if scenario.unit_seed is not None:
            unit = np.random.default_rng([scenario.unit_seed, 4])
            errors = unit.uniform(-SENSOR_ERROR, SENSOR_ERROR, errors.shape)
        self._gain = scale * (1 + errors[0])
        self._offset = scale * FULL_SCALE * errors[1]
        self._deviation = scale * FULL_SCALE * scenario.noise

    def settling_drive(self) -> Floats:
        """The `Drive` of the time before the run."""
        return self._drive(np.zeros(1), np.array(self.controller.first)[:, None], np.zeros((4, 1)))[:, 0]

    def drive(self, seconds: int) -> Floats:
        """The `Drive` of the next seconds, as [field, second]."""
        self._times = times = np.arange(self.time, self.time + seconds, dtype=np.float64)
        self.time += seconds
        self._points, self._phases = self.controller.follow(times)
        if self.water is not None:
            self._points[4, self._phases != STOPPED] = self.water

        faults = np.zeros((4, seconds))
        deposit, fouled, air_leak, fuel_leak = faults
        leak = air_leak if self._exchanger == "exhaust_air" else fuel_leak
        self._ruptured = np.zeros(seconds, dtype=np.bool_)
        for fault, size in self._faults:
            if fault.name == CARBON:
                deposit += carbon_for(size * fault.growth(times)) - carbon_for(size * fault.growth(times - 1))
                fouled[times >= fault.onset] = 1.0
            else:
                np.minimum(leak + size * fault.growth(times), LARGEST[RUPTURE], out=leak)
                self._ruptured |= times >= fault.onset
        return self._drive(times, self._points, faults)

    def _drive(self, times: Floats, points: Floats, faults: Floats) -> Floats:
        fuel, burner_fuel, reformer_air, bypass_air, water, current = points
        drive = Drive(
            fuel * gas.GAS_FLOW + TRICKLE,
            burner_fuel * gas.GAS_FLOW,
            reformer_air * gas.GAS_FLOW + TRICKLE,
            bypass_air * gas.GAS_FLOW,
            water * gas.WATER_FLOW + 3 * TRICKLE,
            main_air(current) * gas.GAS_FLOW,
            current,
            self._room + 3.0 * np.sin((times / 3600 + self._hour) * math.tau / 24),
            *faults,
        )
        return np.array(drive)

    def record(self, answer: Floats) -> Run:
        """Measure and label the plant's answer to the last drive, given as [second, field]."""
        values = np.hstack([self._points[:5].T, answer[:, :-1]]) * self._gain + self._offset
        values += self._noise.standard_normal(values.shape) * self._deviation
        coked = answer[:, -1] >= carbon_for(CARBON_THRESHOLD)
        states = np.select(
            [self._phases == STOPPED, self._ruptured, coked, self._phases == STARTING], [2, 4, 3, 1], 0
        )
        return Run(self._times, values.round(DECIMALS), LABELS[states])
