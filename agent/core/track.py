"""One unit: its samples on their way in, and its conditions."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from agent.core.evidence import Moment
from agent.core.finding import Finding
from agent.core.holds import Conditions, resolve_holds
from agent.core.readings import by_name
from agent.core.verdicts import Bench, Verdicts
from fcwatch.arrays import Floats
from fcwatch.features.timeline import Stretch, Timeline
from fcwatch.model import Model
from fcwatch.profile import LOW_WATER_TO_CARBON, NO_DATA, SENSOR_FAULT, AlarmSettings

_FLAGS = (False, True, None)

Listener = Callable[[Sequence[int], list[str], list[float]], None]
"""Told, for each hop, the index of the sample that completed it, the diagnosis and its confidence."""


class Track:
    def __init__(
        self,
        key: str,
        model: Model,
        bench: Bench,
        overrides: Mapping[str, AlarmSettings],
        active: Iterable[str],
        held: bool,
        due: "dict[Track, None]",
        urgent: "set[Track]",
    ) -> None:
        holds = resolve_holds(model.card, overrides) if overrides else bench.usual_holds
        self.key, self.model, self.bench = key, model, bench
        self.seat = bench.seat(model, holds, held)
        self.timeline = Timeline(model.profile)
        self.listener: Listener | None = None
        self.confidence = 0.0
        self._conditions = Conditions(model.card, holds, active)
        self._due, self._urgent = due, urgent
        self._notice = self._conditions.notice()
        self._settled: tuple[int, int] | None = None
        self._failed: tuple[int, ...] = ()
        self._readings = b""
        self._newest: tuple[Verdicts, tuple[int, int]] | None = None

    def add(self, row: Sequence[float]) -> None:
        """Take one sample: (time, *signals), with NaN for what is missing."""
        self.timeline.add(row)
        self._queue()

    def extend(self, rows: Floats) -> None:
        self.timeline.extend(rows)
        self._queue()

    def _queue(self) -> None:
        if waiting := self.timeline.waiting:
            self._due[self] = None
            if waiting >= self._notice:
                self._urgent.add(self)

    @property
    def diagnosis(self) -> str:
        return self._conditions.diagnosis

    def signals(self) -> dict[str, float | None]:
        """The newest hop's readings."""
        return by_name(self.model.profile, np.frombuffer(self._readings)) if self._readings else {}

    def present(self, alarm: str) -> Finding | None:
        """The condition as it is now, if it is active and the newest window still shows it."""
        if self._newest is None or alarm not in self._conditions.active:
            return None
        verdicts, at = self._newest
        code = int(verdicts.codes[at])
        shown = code % 3 == 1 if alarm == LOW_WATER_TO_CARBON else verdicts.names[code // 9] == alarm
        return self._finding(alarm, verdicts, at) if shown else None

    @property
    def alarmed(self) -> bool:
        return bool(self._conditions.active)

    def remember(self, readings: Floats, newest: Verdicts | None, unit: int) -> None:
        """Keep the last hop of a batch: its readings, and its verdicts if an alarm may need them."""
        self._readings = readings[unit].tobytes()
        self._newest = (newest, (unit, 0)) if newest and self.alarmed else None

    def follow(self, verdicts: Verdicts, unit: int, stretch: Stretch) -> list[Finding]:
        """Apply the holds to this unit's row of a batch."""
        findings: list[Finding] = []
        conditions, names = self._conditions, verdicts.names
        codes, weights = verdicts.codes[unit].tolist(), verdicts.weights[unit].tolist()
        chances, diagnoses, advanced = verdicts.confidence[unit].tolist(), [], False
        hops = list(zip(codes, weights, strict=True))
        uneventful = not self.listener and hops.count(self._settled or (-1, -1)) == len(hops)
        for block in range(len(hops) - 1 if uneventful else 0, len(hops)):
            code, weight = hop = hops[block]
            if hop != self._settled:
                sensors = code // 3 % 3
                changed, moved = conditions.advance(
                    names[code // 9], weight, _FLAGS[sensors], _FLAGS[code % 3]
                )
                self._settled, advanced = None if moved or sensors == 1 else hop, True
                if SENSOR_FAULT not in conditions.active:
                    self._failed = ()
                elif self._names_new_sensor(verdicts, (unit, block)) and SENSOR_FAULT not in changed:
                    changed.append(SENSOR_FAULT)
                findings += [self._finding(alarm, verdicts, (unit, block)) for alarm in changed]
            if names[code // 9] == conditions.diagnosis:
                self.confidence = chances[block]
            chances[block] = self.confidence
            diagnoses.append(conditions.diagnosis)
        if advanced:
            self._notice = conditions.notice()
        if self.listener:
            rows = self.model.profile.hop_rows
            self.listener(stretch.ordinals[rows - 1 :: rows], diagnoses, chances)
        return findings

    def _names_new_sensor(self, verdicts: Verdicts, at: tuple[int, int]) -> bool:
        failed = verdicts.blocks.problems[at].nonzero()[0].tolist()
        new = tuple(sensor for sensor in failed if sensor not in self._failed)
        self._failed += new
        return bool(new)

    def _finding(self, alarm: str, verdicts: Verdicts, at: tuple[int, int]) -> Finding:
        moment, active = Moment(self.bench.network, verdicts, at), alarm in self._conditions.active
        by_rule = alarm in (SENSOR_FAULT, NO_DATA, LOW_WATER_TO_CARBON)
        confidence = 1.0 if by_rule else round(verdicts.confidence.item(at), 3)
        evidence = moment.evidence(alarm) if active else ()
        return Finding(
            self.key, alarm, active, verdicts.times.item(at), confidence, evidence, moment.action(alarm)
        )
