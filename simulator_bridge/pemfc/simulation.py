"""Runs scenarios: one piece at a time for a stream, or many whole runs at once for training."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from fcwatch.arrays import Floats, Labels
from simulator_bridge.pemfc.integration import STEP, STEPS_PER_SAMPLE, integrate
from simulator_bridge.pemfc.load import Load
from simulator_bridge.pemfc.parameters import Parameters
from simulator_bridge.pemfc.plant import State
from simulator_bridge.pemfc.scenario import DEFAULT_FAULT_SIZE, FAULTS, PERIOD, Scenario
from simulator_bridge.pemfc.sensors import Sensors, true_signals
from simulator_bridge.scenario import Run

UNIT_SPREAD = 0.02
DRIFT = {"t_atm": 5.0, "p_atm": 1000.0, "t_st": 2.0}  # K, Pa, K: the most in either direction
LONGEST_DRIFT = 3600.0  # s; gradual drift is complete after this, or at the end of a shorter run
STOPPED_BELOW = 60.0  # A
SETTLING_ROWS = 80  # simulated before the first sample, so that a run begins in a steady state
PIECE_ROWS = 200

_FIELD = {name: index for index, name in enumerate(Parameters._fields)}


class Simulation:
    """One unit living through a scenario, whose duration may be infinite."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        load, noise, drift = np.random.default_rng([0, scenario.seed]).spawn(3)
        spread = None if scenario.unit_seed is None else np.random.default_rng([1, scenario.unit_seed])
        self._unit = np.array(Parameters())
        if spread is not None:
            built = [index for name, index in _FIELD.items() if name not in DRIFT]
            self._unit[built] *= 1 + spread.uniform(-UNIT_SPREAD, UNIT_SPREAD, len(built))
        self._drift = np.zeros_like(self._unit)
        if scenario.drift != "none":
            for name, limit in DRIFT.items():
                self._drift[_FIELD[name]] = drift.uniform(-limit, limit)
        self._load = Load(scenario, load)
        self._sensors = Sensors(scenario, spread, noise)
        self._state = np.array(State())
        self._row = 0

    @property
    def rows_left(self) -> float:
        return float(np.ceil(round(self.scenario.duration / PERIOD, 6))) - self._row

    def runs(self, rows: int) -> Iterator[Run]:
        """Successive runs of `rows` samples, to the scenario's end."""
        while self.rows_left > 0:
            yield _advance_together([self], rows)[0]

    def _parameters(self, times: Floats) -> Floats:
        """[times, fields]. A fault acts from the first sample at or after its onset."""
        drifted = np.ones_like(times)
        if self.scenario.drift == "gradual":
            drifted = np.minimum(times / min(self.scenario.duration, LONGEST_DRIFT), 1.0)
        parameters: Floats = self._unit + np.outer(drifted, self._drift)
        for fault in self.scenario.faults:
            name, direction = FAULTS[fault.name]
            size = DEFAULT_FAULT_SIZE if fault.size is None else fault.size
            parameters[:, _FIELD[name]] *= 1 + direction * size * fault.growth(times)
        return parameters

    def _labels(self, times: Floats, current: Floats) -> Labels:
        """The latest fault to have begun names a row."""
        faults = sorted(self.scenario.faults, key=lambda fault: fault.onset)
        names = np.array(["healthy", *(fault.name for fault in faults), "stopped"])
        begun = np.searchsorted([fault.onset for fault in faults], times, side="right")
        return names[np.where(current * self.scenario.scale < STOPPED_BELOW, -1, begun)]


def _advance_together(simulations: Sequence[Simulation], rows: int) -> list[Run]:
    """Advance simulations that are all at the same row."""
    first = simulations[0]._row
    rows = int(min(rows, max(each.rows_left for each in simulations)))
    times = np.arange(first, first + rows) / round(1 / PERIOD)
    # Each sample's instant, then the middle of each step that follows it.
    offsets = np.concatenate([[0], (np.arange(STEPS_PER_SAMPLE) + 0.5) * STEP])
    instants = np.add.outer(times, offsets)
    loads = np.stack(
        [each._load.current(instants.ravel()).reshape(rows, -1) for each in simulations], axis=-1
    )
    sampled, stepped = loads[:, 0], loads[:, 1:]
    parameters = np.stack([each._parameters(times) for each in simulations], axis=-1)
    states = np.stack([each._state for each in simulations], axis=-1)
    if first == 0:
        held = np.broadcast_to(sampled[0], (SETTLING_ROWS, STEPS_PER_SAMPLE, len(simulations)))
        states = integrate(states, parameters[:1].repeat(SETTLING_ROWS, axis=0), held)[-1]

    trajectory = integrate(states, parameters, stepped)
    true = true_signals(
        Parameters(*parameters.swapaxes(0, 1)), State(*trajectory[:-1].swapaxes(0, 1)), sampled
    )
    runs = []
    for index, each in enumerate(simulations):
        kept = int(min(rows, each.rows_left))
        labels = each._labels(times[:kept], sampled[:kept, index])
        runs.append(Run(times[:kept], each._sensors.read(true[:kept, index]), labels))
        each._state = trajectory[kept, :, index].copy()
        each._row += kept
    return runs


def simulate(scenarios: Sequence[Scenario]) -> list[Run]:
    """Whole runs at 10 Hz. Hundreds in one call cost little more than twenty, and none affects another."""
    if not all(0 < scenario.duration < math.inf for scenario in scenarios):
        raise ValueError("a whole run needs a finite duration above zero")
    pieces: dict[Simulation, list[Run]] = {Simulation(scenario): [] for scenario in scenarios}
    while running := [each for each in pieces if each.rows_left > 0]:
        for each, piece in zip(running, _advance_together(running, PIECE_ROWS), strict=True):
            pieces[each].append(piece)
    return [_joined(pieces.pop(each)) for each in list(pieces)]


def _joined(pieces: Sequence[Run]) -> Run:
    return Run(
        np.concatenate([piece.times for piece in pieces]),
        np.concatenate([piece.values for piece in pieces]),
        np.concatenate([piece.labels for piece in pieces]),
    )
