"""One verdict a hop for every unit of one network, in one batch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from agent.core.caution import may_name, may_shut_down
from agent.core.holds import DOUBTFUL, SURE, Hold, conviction, resolve_holds
from agent.core.opinion import form_opinion
from agent.core.water import shortfall
from fcwatch.arrays import Flags, Floats, Ints
from fcwatch.features.extractor import Blocks, Features
from fcwatch.features.pieces import cut
from fcwatch.features.recipe import Memory
from fcwatch.features.sensors import NEVER
from fcwatch.features.streams import low_pass
from fcwatch.features.timeline import Stretch
from fcwatch.model import Model, Network
from fcwatch.profile import ANOMALY, HEALTHY, LOW_WATER_TO_CARBON, NO_VERDICT, SHUT_DOWN, STOPPED

_MAJORITY = 0.6

# A slight oddness is averaged over these many windows, and both means must pass their share of its limit. No
# change of load lasts as long as the first; the second lets the alarm end soon after its cause.
_LINGERING, _LINGERING_SHARES = np.array([360, 20]), (1.0, 0.9)
_ODDEST = 1.5  # times that limit, so that a brief anomaly does not linger
_INSISTING = 20  # windows over which calls for a shutdown are averaged
_INSISTENT = 0.7  # the share of them that it takes

UNKNOWN = 2
"""Beside 0 and 1, for the sensors and the water."""


@dataclass(slots=True)
class Verdicts:
    """Every array is [unit, block, ...]."""

    names: tuple[str, ...]
    times: Floats
    codes: Ints
    """9 × an index into `names` + 3 × whether a sensor has failed + whether the water is low."""
    weights: Ints
    """What each verdict counts for; 0 where its meaning depends on which alarms are active."""
    confidence: Floats
    blocks: Blocks
    features: Features

    def newest(self) -> "Verdicts":
        """The last block alone. Units keep it until their next, so it must not hold on to the others."""
        return self if self.codes.shape[1] == 1 else cut(self, slice(-1, None))


class Bench:
    """The units that share a network, each on a numbered seat."""

    def __init__(self, network: Network) -> None:
        self.network = network
        card = network.card
        self.names = (*card.classes, ANOMALY, DOUBTFUL, NO_VERDICT, STOPPED)
        self._anomaly, self._doubtful, self._no_verdict, self._stopped = range(
            len(card.classes), len(self.names)
        )
        self._is_state = np.isin(card.classes, card.profile.states)
        self._strictness = np.array([card.strictness.get(name, 1) for name in card.classes])
        # Brings a change to the scale of the `anomaly` threshold, so that a user's own moves both limits.
        vigilance = (card.settings[ANOMALY].threshold or 0) / (card.change_limit or np.inf)
        self._vigilance = vigilance * np.isin(card.classes, HEALTHY)
        self._shuts_down = np.array(
            [card.profile.rule(name).action.type == SHUT_DOWN for name in card.classes]
        )
        self._feed = card.profile.water_to_carbon
        signals = list(card.profile.signals)
        self._flows = [signals.index(self._feed.water), signals.index(self._feed.fuel)] if self._feed else []
        self.usual_holds = resolve_holds(card, {})
        self._memory: Memory = {}
        self._free: list[int] = []
        self.seated = 0

    def seat(self, model: Model, holds: dict[str, Hold], held: bool) -> int:
        state = self.network.extractor.new_memory(model.calibration)
        state["novelty_limit"] = np.array([holds[ANOMALY].threshold])
        state["stranger"] = np.array([not model.fitted_to_unit])
        state["odd"] = np.zeros((1, len(_LINGERING)))
        state["insisting"] = np.zeros((1, 1))
        if held:
            state["stuck_limit"][:] = NEVER
        alarms = (*self.network.card.classes, LOW_WATER_TO_CARBON)
        state["thresholds"] = np.array([[holds[name].threshold if name in holds else 0 for name in alarms]])
        if not self._free:
            more = max(1, self.seated // 32)
            self._free = list(range(self.seated, self.seated + more))
            for name, value in state.items():  # in place, since a copy would double the memory for a moment
                seats = self._memory.setdefault(name, value.copy())
                seats.resize((self.seated + more, *value.shape[1:]), refcheck=False)
        seat = self._free.pop()
        self._store([seat], state)
        self.seated += 1
        return seat

    def restart(self, seat: int) -> None:
        self._store([seat], self.network.extractor.blank_state())

    def leave(self, seat: int) -> None:
        self._free.append(seat)
        self.seated -= 1

    def judge(self, seats: Sequence[int], stretches: Sequence[Stretch]) -> Verdicts:
        """Judge equally long stretches, one for each seat."""
        extractor, index = self.network.extractor, np.array(seats)
        grid = np.frombuffer(b"".join([stretch.cells for stretch in stretches]))
        grid = grid.reshape(len(seats), len(stretches[0].ordinals), -1)
        before = {name: value.take(index, axis=0) for name, value in self._memory.items()}
        memory = dict(before)
        blocks = extractor.blocks(np.ascontiguousarray(grid[..., 1:]), memory)
        features = extractor.features(blocks, memory)
        verdicts, weights, confidence = self._classify(features, blocks, memory)
        self._store(index, {name: value for name, value in memory.items() if value is not before[name]})

        sensors = np.asarray(blocks.problems.any(axis=2), dtype=np.int64)
        sensors[~blocks.running | (~blocks.usable.any(axis=2) & (sensors == 0))] = UNKNOWN
        codes = verdicts * 9 + sensors * 3 + self._low_water(blocks, memory["thresholds"][:, -1:])
        rows = extractor.profile.hop_rows
        return Verdicts(
            self.names, grid[:, rows - 1 :: rows, 0], codes, weights, confidence, blocks, features
        )

    def _classify(self, features: Features, blocks: Blocks, memory: Memory) -> tuple[Ints, Ints, Floats]:
        verdicts = np.where(blocks.running, self._no_verdict, self._stopped)
        weights, confidence = np.full_like(verdicts, SURE), np.where(blocks.running, 0.0, 1.0)
        ready = features.ready
        units = ready.nonzero()[0]
        if not len(units):
            if self.network.card.lingering:
                self._lingers(np.zeros(0), ready, memory)
            if features.glare is not None:
                self._insists(np.zeros(0, dtype=np.bool_), ready, memory)
            return verdicts, weights, confidence
        opinion = form_opinion(self.network, blocks, features, self._is_state)
        best, is_fault = opinion.best, ~self._is_state[opinion.best]
        weight = conviction(opinion.chance, memory["thresholds"][units, best])
        novelty = np.maximum(opinion.novelty / self._strictness[best], opinion.change * self._vigilance[best])
        strange = np.where(opinion.trusted, novelty, opinion.novelty) / memory["novelty_limit"][units]
        outside = features.outside[ready].any(axis=1)
        # A plant that is surely not well is in trouble even if no one fault has the majority.
        torn = (weight == 0) & (opinion.chance < _MAJORITY) & (opinion.well < 0.1)
        unlike = (strange > 1) | outside | torn
        if share := self.network.card.lingering:
            odd = np.minimum(opinion.novelty / (share * memory["novelty_limit"][units]), _ODDEST)
            unlike |= self._lingers(odd * (opinion.trusted & ~is_fault), ready, memory)
        if features.misfit is not None:
            unlike |= features.misfit[ready] & is_fault
        faint = is_fault & (opinion.strength < self.network.card.least_strength)
        doubtful = (weight == 0) | faint | ((strange > self.network.card.release) & ~is_fault)
        insistent = features.glare is not None and self._insists(
            self._shuts_down[best] & (weight > 0), ready, memory
        )
        if is_fault.any():
            stranger = memory["stranger"][units]
            believed = np.where(
                self._shuts_down[best],
                may_shut_down(opinion, stranger, insistent),
                may_name(opinion, stranger),
            )
            weight *= believed | ~is_fault
        verdicts[ready] = np.where(unlike, self._anomaly, np.where(doubtful, self._doubtful, best))
        weights[ready] = np.where(unlike, SURE * is_fault, np.where(doubtful, SURE, weight))
        alarming = np.maximum(1 - 0.5 / np.maximum(strange, 1), outside)
        confidence[ready] = np.where(unlike, alarming, opinion.chance)
        return verdicts, weights, confidence

    def _lingers(self, odd: Floats, ready: Flags, memory: Memory) -> Flags:
        """Which of the ready windows end a long odd spell."""
        means = self._running_mean("odd", _LINGERING, odd, ready, memory)
        return np.asarray((means > _LINGERING_SHARES).all(axis=1) & (odd > 0))

    def _insists(self, calls: Flags, ready: Flags, memory: Memory) -> Flags:
        return self._running_mean("insisting", _INSISTING, calls, ready, memory)[:, 0] > _INSISTENT

    def _running_mean(
        self, name: str, windows: Ints | int, values: Floats | Flags, ready: Flags, memory: Memory
    ) -> Floats:
        """Of one value for each ready window, over each number of `windows`. The other windows count as 0."""
        every = np.zeros((*ready.shape, 1))
        every[ready, 0] = values
        means = low_pass(every, 1 - 1 / (windows * self.network.card.profile.window_hops), memory[name])
        memory[name] = means[:, -1]
        return means[ready]

    def _low_water(self, blocks: Blocks, limits: Floats) -> Ints | int:
        if self._feed is None:
            return UNKNOWN
        water, fuel = self._flows
        low = shortfall(self._feed, blocks.readings[..., water], blocks.readings[..., fuel], limits) > 0
        return np.where(blocks.usable[..., self._flows].all(axis=2) & blocks.running, low, UNKNOWN)

    def _store(self, seats: Sequence[int] | Ints, state: Memory) -> None:
        for name, value in state.items():
            self._memory[name][seats] = value
