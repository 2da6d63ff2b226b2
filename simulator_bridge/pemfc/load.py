"""The stack current that a scenario demands, and the compressor voltage that follows it."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from fcwatch.arrays import Floats
from simulator_bridge.pemfc.quantity import Maths, Quantity
from simulator_bridge.pemfc.scenario import Scenario

# Pukrushpan's test profile as (s, A), repeated every 30 s.
STANDARD_STEPS = ((0, 100), (2, 180), (6, 220), (10, 200), (14, 260), (22, 320), (30, 100))
HOLD = (2.0, 10.0)  # s
RAMP = (1.0, 8.0)  # s
RAMP_SHARE = 0.3
STEP_TIME = 1e-6  # s
STOP_TIME = 8.0  # s from any load to off, and back
COMPRESSOR_OFF_BELOW = 20.0  # A

Corner = tuple[float, float]  # (s, A); the load is linear between corners


def feed_forward(current: Quantity, maths: Maths) -> Quantity:
    """The compressor voltage that holds the oxygen excess ratio near 2, fading to off in a stop."""
    return 0.672 * current + 33.554 * maths.min(current / COMPRESSOR_OFF_BELOW, 1.0)


def _standard_corners() -> Iterator[Corner]:
    level = STANDARD_STEPS[0][1]
    yield 0, level
    for start in count(0, STANDARD_STEPS[-1][0]):
        for at, new_level in STANDARD_STEPS[1:]:
            yield start + at - STEP_TIME, level
            yield start + at, new_level
            level = new_level


def _random_corners(scenario: Scenario, rng: np.random.Generator) -> Iterator[Corner]:
    (low, high), step = scenario.load_range, scenario.largest_step
    time, level = 0.0, rng.uniform(low, high)
    while True:
        yield time, level
        time += rng.uniform(*HOLD)
        yield time, level
        time += rng.uniform(*RAMP) if rng.random() < RAMP_SHARE else STEP_TIME
        level = rng.uniform(max(low, level - step), min(high, level + step))


class Load:
    """An endless load, drawn as it is needed. No call may begin earlier than the one before it."""

    def __init__(self, scenario: Scenario, rng: np.random.Generator) -> None:
        standard = scenario.load == "standard"
        self._coming = _standard_corners() if standard else _random_corners(scenario, rng)
        self._corners = [next(self._coming)]
        self._stops = scenario.stops

    def current(self, times: Floats) -> Floats:
        while self._corners[-1][0] <= times[-1]:
            self._corners.append(next(self._coming))
        while self._corners[1][0] <= times[0]:
            del self._corners[0]
        corners = np.array(self._corners)
        running = np.ones_like(times)
        for stop in self._stops:
            stopping = np.clip((times - stop.at) / STOP_TIME, 0, min(1, stop.duration / STOP_TIME))
            restarted = np.maximum((times - stop.at - stop.duration) / STOP_TIME, 0)
            running = np.minimum(running, 1 - stopping + restarted)
        current: Floats = np.interp(times, corners[:, 0], corners[:, 1]) * running
        return current
