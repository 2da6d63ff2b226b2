"""Runs scenarios: one at a time on floats, or many abreast on vectors."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from fcwatch.errors import InputError
from simulator_bridge.scenario import Run
from simulator_bridge.sofc.controller import MAX_WATER
from simulator_bridge.sofc.hardware import Hardware, draw_hardware
from simulator_bridge.sofc.maths import FLOATS, VECTORS
from simulator_bridge.sofc.plant import Plant
from simulator_bridge.sofc.reformer import BLINDING_CARBON
from simulator_bridge.sofc.rig import FULL_SCALE, LABELS, Rig
from simulator_bridge.sofc.scenario import Scenario

BLOCK = 1000  # s computed at a time, which bounds the working memory
ABREAST = 20
"""A step on vectors costs about as much as this many on floats."""


class Simulation:
    """One unit, advanced on demand and open to an operator's actions.

    >>> unit = Simulation(Scenario(seed=1, duration=600))
    >>> unit.advance(5).values.shape
    (5, 25)
    >>> unit.shut_down()
    >>> str(unit.advance(1).labels[0])
    'stopped'
    """

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self._rig = Rig(scenario)
        self._plant = Plant(draw_hardware(scenario.unit_seed), FLOATS)
        self._plant.settle(self._rig.settling_drive().tolist())

    @property
    def carbon(self) -> float:
        """Grams held in the reformer."""
        return float(self._plant.reformer.carbon) * self.scenario.scale

    @property
    def activity(self) -> float:
        """The share of the catalyst's activity that the carbon has left."""
        return math.exp(-self._plant.reformer.carbon / BLINDING_CARBON)

    def advance(self, seconds: int) -> Run:
        """The next `seconds` samples, whatever the scenario's duration."""
        if seconds < 1:
            raise ValueError(f"cannot advance by {seconds} s")
        step = self._plant.step
        return self._rig.record(np.array([step(drive) for drive in self._rig.drive(seconds).T.tolist()]))

    def runs(self, seconds: int) -> Iterator[Run]:
        """Successive runs of `seconds` samples, to the scenario's end."""
        while (left := self.scenario.duration - self._rig.time) > 0:
            yield self.advance(math.ceil(min(seconds, left)))

    def set_water_flow(self, ml_per_min: float) -> None:
        """Hold the water at this flow from now on, or at the pump's limit if that is lower."""
        if not ml_per_min >= 0:
            raise InputError(f"the water flow must be 0 mL/min or more, not {ml_per_min}")
        self._rig.water = min(ml_per_min / self.scenario.scale, MAX_WATER)

    def shut_down(self) -> None:
        """Begin the controller's shutdown sequence; the unit does not restart."""
        self._rig.controller.shut_down(self._rig.time)


def simulate(scenarios: Sequence[Scenario]) -> list[Run]:
    """A run for each scenario, the same as it would be alone."""
    runs = [_empty_run(scenario) for scenario in scenarios]
    waiting = sorted(zip(scenarios, runs, strict=True), key=lambda job: job[0].duration)
    # The longest goes alone while the rest are too few or too short to pay for vectors of its length.
    while waiting and sum(len(run.times) for _, run in waiting) < ABREAST * len(waiting[-1][1].times):
        scenario, run = waiting.pop()
        for part in Simulation(scenario).runs(BLOCK):
            _fill(run, part)
    if waiting:
        _run_abreast(waiting)
    return runs


def _run_abreast(jobs: list[tuple[Scenario, Run]]) -> None:
    rigs = [Rig(scenario) for scenario, _ in jobs]
    hardware = np.stack([draw_hardware(scenario.unit_seed) for scenario, _ in jobs], axis=-1)
    plant = Plant(Hardware(*hardware), VECTORS)
    plant.settle(list(np.stack([rig.settling_drive() for rig in rigs], axis=-1)))
    longest = max(len(run.times) for _, run in jobs)
    for start in range(0, longest, BLOCK):
        drives = np.stack([rig.drive(min(BLOCK, longest - start)).T for rig in rigs], axis=-1)
        answers = np.array([plant.step(list(drive)) for drive in drives])
        for column, (rig, (_, run)) in enumerate(zip(rigs, jobs, strict=True)):
            if start < len(run.times):
                _fill(run, rig.record(answers[:, :, column]))


def _empty_run(scenario: Scenario) -> Run:
    rows = math.ceil(scenario.duration)
    return Run(
        np.arange(rows, dtype=np.float64), np.empty((rows, len(FULL_SCALE))), np.empty(rows, LABELS.dtype)
    )


def _fill(run: Run, part: Run) -> None:
    start = int(part.times[0])
    rows = min(len(part.times), len(run.times) - start)
    run.values[start : start + rows] = part.values[:rows]
    run.labels[start : start + rows] = part.labels[:rows]
