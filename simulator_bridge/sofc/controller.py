"""The plant's controller: start-up, load following and shutdown, as straight moves between set-points.

It sets the flows from the load and reads no temperature, so it masks no fault.
"""

import math
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from fcwatch.arrays import Floats, Ints
from simulator_bridge.sofc import gas
from simulator_bridge.sofc.scenario import Scenario
from simulator_bridge.sofc.stack import OXIDISED

OPERATING, STARTING, STOPPED = range(3)

LOW_LOAD, FULL_LOAD = 20.0, 52.0  # A
MAX_WATER = 12.0  # mL/min
METHANE_PER_AMPERE = OXIDISED / 4 / gas.GAS_FLOW  # L/min
WATER_PER_METHANE = gas.GAS_FLOW / gas.WATER_FLOW  # mL for each L, at a ratio of 1
AIR_PER_METHANE = 2 / gas.OXYGEN_IN_AIR
HEAT_UP_FUEL, STANDBY_FUEL = 1.15, 0.95  # L/min
PURGE = 0.2  # L/min of methane, which keeps the anodes reduced while they cool
PURGE_RATIO = 3.0
LIGHTING = 900.0  # s in which the burner warms a cold reformer before methane is fed
HEAT_UP = 8100.0  # s from then until a cold stack can carry current
COOLING = 4000.0  # s; a stop of this length calls for 63% of the heat-up
UNLOADING = 60.0  # s
PULL_UP_STEPS = 6


class Point(NamedTuple):
    """Set-points, with the flows in the profile's order and units."""

    fuel: float
    burner_fuel: float
    reformer_air: float
    bypass_air: float
    water: float
    current: float


class Move(NamedTuple):
    seconds: float
    target: Point
    phase: int


class Tuning(NamedTuple):
    """What an operator may adjust."""

    utilisation: float  # at full load
    ratio: float
    firing: float  # the reformer burner's fuel, against its schedule
    excess_air: float  # in the reformer burner, against stoichiometric air
    bypass: float  # a share of the main air, at a utilisation of 0.75

    def point(self, current: float) -> Point:
        # The unused fuel is the same at every load: burning it is what keeps the stack hot at part load.
        unused = METHANE_PER_AMPERE * FULL_LOAD * (1 / self.utilisation - 1)
        # More unused fuel makes a hotter exhaust, which more cold air offsets.
        bypass = (self.bypass + 2.0 * (0.75 - self.utilisation)) * float(main_air(current))
        return self._feed(METHANE_PER_AMPERE * current + unused, bypass, current)

    def unloaded(self, fuel: float) -> Point:
        """No current, and the bypass shut to keep the heat in."""
        return self._feed(fuel, 0.0, 0.0)

    def _feed(self, fuel: float, bypass: float, current: float) -> Point:
        burner = self.firing * (0.35 + 0.72 * fuel)
        water = min(self.ratio * WATER_PER_METHANE * fuel, MAX_WATER)
        return Point(fuel, burner, burner * AIR_PER_METHANE * self.excess_air, bypass, water, current)


def main_air(current: Floats | float) -> Floats | float:
    """L/min through the exhaust-air exchanger. The blower follows the load, and is not logged."""
    return 70.0 + current * (1.0 + 0.016 * current)


class Controller:
    def __init__(self, scenario: Scenario) -> None:
        self._random = np.random.default_rng([scenario.seed, 1])
        self._ratio = scenario.ratio
        self._tuning = self._draw_tuning()
        self._stops = sorted(scenario.stops, key=lambda stop: stop.at)
        self._restart = 0.0
        load = self._draw_load()
        if scenario.start == "hot":
            first, self._moves = self._tuning.point(load), self._operate(load)
        else:
            first = Point(0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
            self._moves = chain(self._light(), self._start(HEAT_UP, scenario.start_up))
        self.first = first
        # The planned path. A phase holds from the time before its own.
        self._times, self._points, self._phases = [0.0], [first], [OPERATING]

    def follow(self, times: Floats) -> tuple[Floats, Ints]:
        """The `Point` columns and the phase at each of `times`, which go on from those of the last call."""
        while True:
            if self._stops and self._stops[0].at <= self._times[-1]:
                stop = self._stops.pop(0)
                self._stop(stop.at, stop.duration)
            elif self._times[-1] <= times[-1]:
                move = next(self._moves)
                self._plan(self._times[-1] + move.seconds, move.target, move.phase)
            else:
                break
        points = self._interpolate(times)
        ends = np.searchsorted(self._times, times, side="right")
        phases = np.array(self._phases)[ends]
        past = ends[-1] - 1
        del self._times[:past], self._points[:past], self._phases[:past]
        return points, phases

    def shut_down(self, now: float) -> None:
        """Stop for good."""
        self._stops = []
        self._stop(now, math.inf)

    def _plan(self, time: float, point: Point, phase: int) -> None:
        self._times.append(time)
        self._points.append(point)
        self._phases.append(phase)

    def _interpolate(self, times: Floats) -> Floats:
        return np.array([np.interp(times, self._times, column) for column in zip(*self._points, strict=True)])

    def _stop(self, at: float, duration: float) -> None:
        """Drop what is planned after `at`, and go on from there with the shutdown sequence."""
        here = Point(*self._interpolate(np.array([at]))[:, 0].tolist())
        kept = int(np.searchsorted(self._times, at))
        phase = self._phases[min(kept, len(self._phases) - 1)]
        del self._times[kept:], self._points[kept:], self._phases[kept:]
        self._plan(at, here, phase)
        self._restart = max(self._restart, at + duration)
        self._moves = self._rest(here, self._restart - at)

    def _rest(self, here: Point, duration: float) -> Iterator[Move]:
        purge = Point(PURGE, 0.0, 10.0, 0.0, PURGE * PURGE_RATIO * WATER_PER_METHANE, 0.0)
        unloading = min(UNLOADING, duration / 2)
        closing = min(5.0, duration / 4)
        yield Move(unloading, self._tuning.unloaded(STANDBY_FUEL) if here.current else here, STOPPED)
        yield Move(closing, purge, STOPPED)
        yield Move(duration - unloading - closing, purge, STOPPED)
        yield from self._start(60.0 + (LIGHTING + HEAT_UP) * -math.expm1(-duration / COOLING), None)

    def _light(self) -> Iterator[Move]:
        lit = self._tuning.unloaded(STANDBY_FUEL)._replace(fuel=0.0, water=0.0)
        yield Move(5.0, lit, STARTING)
        yield Move(LIGHTING - 5.0, lit, STARTING)

    def _start(self, heat_up: float, total: float | None) -> Iterator[Move]:
        standby, pull_up = self._random.uniform(300, 1200), self._random.uniform(900, 1800)
        if total is not None:
            left = total - LIGHTING - heat_up
            standby, pull_up = left / 4, left - left / 4
        heating, idle = self._tuning.unloaded(HEAT_UP_FUEL), self._tuning.unloaded(STANDBY_FUEL)
        yield Move(10.0, heating, STARTING)
        yield Move(heat_up - 10.0, heating, STARTING)
        yield Move(30.0, idle, STARTING)
        yield Move(standby - 30.0, idle, STARTING)
        load = self._draw_load()
        for step in range(1, PULL_UP_STEPS + 1):
            point = self._tuning.point(load * step / PULL_UP_STEPS)
            yield Move(30.0, point, STARTING)
            yield Move(pull_up / PULL_UP_STEPS - 30.0, point, STARTING)
        yield from self._operate(load)

    def _operate(self, load: float) -> Iterator[Move]:
        random = self._random
        while True:
            yield Move(180.0 * 13.0 ** random.random(), self._tuning.point(load), OPERATING)
            if random.random() < 0.2:
                self._tuning = self._draw_tuning()
            else:
                load = self._draw_load()
            seconds = random.uniform(3, 10) if random.random() < 0.5 else random.uniform(60, 600)
            yield Move(seconds, self._tuning.point(load), OPERATING)

    def _draw_load(self) -> float:
        return self._random.uniform(LOW_LOAD, FULL_LOAD)

    def _draw_tuning(self) -> Tuning:
        drawn = self._random.uniform((0.70, 2.2, 0.96, 1.6, 0.02), (0.75, 3.2, 1.04, 1.8, 0.07))
        tuning = Tuning(*drawn.tolist())
        return tuning if self._ratio is None else tuning._replace(ratio=self._ratio)
