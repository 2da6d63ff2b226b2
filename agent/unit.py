"""One unit in a running agent: its windows, its alarms, its commands and its recent samples."""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import starmap

import numpy as np

from agent.config import UnitSettings
from agent.core.alarms import WHOLE_UNIT, AlarmBoard, Now, Numbering, Shelf, is_present
from agent.core.finding import Finding
from agent.core.mitigation import Feed, Mitigation, Permit
from agent.core.monitor import Monitor
from agent.incidents import IncidentFolder, Recorder
from agent.journal import Saved, UnitRecord
from agent.outbox import Outbox
from agent.setup import Setup
from fcwatch.messages import Action, Alarm, Diagnosis, Reply, Source
from fcwatch.model import Model
from fcwatch.profile import INSPECT, NO_DATA, NO_VERDICT

SILENCE = Action(
    INSPECT, "No new telemetry is arriving. Check the unit's publisher, its clock and its links."
)
MIN_PATIENCE, PATIENCE_PERIODS = 30.0, 5  # the default `no_data_after`: seconds, or this many samples
_UNCONFIGURED = UnitSettings()
_WORTH_AN_ARRAY = 12  # samples


@dataclass
class Shared:
    """What all of an agent's units use."""

    setup: Setup
    monitor: Monitor
    numbering: Numbering
    outbox: Outbox
    incidents: IncidentFolder


class Unit:
    def __init__(self, key: str, model: Model, saved: Saved, shared: Shared, now: Now) -> None:
        self.key = key
        self.plant, _, self.name = key.partition("/")
        self.model = model
        self.run, self.finished, self.proven = saved.record.run, saved.record.finished, saved.record.proven
        self.abandoned_run: str | None = None
        self.samples = 0
        """Taken in since the run or the agent began."""
        self.time = -math.inf
        self.heard = now.steady
        self.doubted = -math.inf
        self.mitigation: Mitigation | None = None
        self._shared = shared
        self._batch = 1
        self.held = False
        self._blind: Finding | None = None
        self.board = AlarmBoard(
            model.profile, self.name, model.digest, source=saved.record.source, numbering=shared.numbering
        )
        self.board.alarms.update(saved.alarms)
        self._restore_shelves(saved.record.shelves, now)
        self._saved = saved.record
        self._configure()
        self._open()

    @property
    def settings(self) -> UnitSettings:
        return self._shared.setup.config.units.get(self.key, _UNCONFIGURED)

    @property
    def record(self) -> UnitRecord:
        shelves = {name: (shelf.until, shelf.seconds) for name, shelf in self.board.shelves.items()}
        return UnitRecord(self.board.source, self.run, self.finished, self.proven, shelves)

    def take(self, rows: Sequence[tuple[float, ...]], steady: float) -> None:
        self._batch = count = len(rows)
        if count < _WORTH_AN_ARRAY:
            for row in rows:
                self.track.add(row)
                self._recorder.add(row)
        else:
            packed = b"".join(starmap(struct.Struct(f"{len(rows[0])}d").pack, rows))
            array = np.frombuffer(packed).reshape(count, -1)  # a third of np.array's time
            self.track.extend(array)
            self._recorder.extend(array)
        self.samples += count
        # A gateway that has lost its PLC may repeat the last sample for ever, which tells nothing new.
        if rows[-1][0] != self.time:
            self.time, self.heard = rows[-1][0], steady
        self.finished = False

    def settle(self, findings: Sequence[Finding], now: Now) -> None:
        """Follow up a step of the monitor, for a unit that has had samples since the last."""
        for incident in self._recorder.settle(self._shared.incidents.units):
            self._shared.incidents.save(incident)
        for finding in findings:
            if finding.alarm == NO_DATA:
                self._blind = finding if finding.active else None
            self._apply(finding)
        self._recorder.trim()
        if findings and self.mitigation:
            self._mitigate(self.mitigation, now)

    def tick(self, now: Now) -> None:
        """What the passing of time alone brings about."""
        if self.board.shelves:
            self.announce(self.board.expire_shelves(now))
        alarm = self.board.alarms.get(NO_DATA)
        if self.is_silent(now):
            if alarm is None or not alarm.active:
                time = now.wall if self.board.source == "live" or not self.samples else self.time
                self._apply(Finding(self.key, NO_DATA, True, time, 1.0, (), SILENCE))
                self.flush_incidents()
        elif alarm and alarm.active and alarm.action == SILENCE and (self.samples or self.finished):
            time = self.time if self.samples else alarm.time
            self._apply(self._blind or Finding(self.key, NO_DATA, False, time, 1.0, (), SILENCE))
        if not self.proven and self.track.diagnosis != NO_VERDICT:
            self.proven = True
            self.save()
        if self.mitigation:
            self._mitigate(self.mitigation, now)

    def is_silent(self, now: Now) -> bool:
        quiet = now.steady - self.heard
        if self.finished or quiet <= (self._patience or MIN_PATIENCE):
            return False
        # A publisher of batches is quiet for a whole batch.
        samples = max(PATIENCE_PERIODS, 2 * self._batch if self.board.source == "live" else 0)
        return self._patience is not None or quiet > samples * self.model.profile.period

    def diagnosis(self, now: Now) -> Diagnosis:
        silent, shelf = self.is_silent(now), self.board.shelves.get(WHOLE_UNIT)
        return Diagnosis(
            plant=self.plant,
            unit=self.name,
            agent=self._shared.setup.agent,
            diagnosis=NO_VERDICT if silent else self.track.diagnosis,
            confidence=0.0 if silent else self.track.confidence,
            time=self.time,
            source=self.board.source,
            signals=self.track.signals(),
            shelved_until=shelf.until if shelf else None,
        )

    def answer(self, reply: Reply, now: Now) -> None:
        if self.mitigation and (change := self.mitigation.answer(reply, self._feed(), now)):
            self.announce([change])

    def announce(self, changes: Sequence[Alarm]) -> None:
        self._shared.outbox.add(changes)
        if changes or self.board.shelves or self._saved.shelves:
            self.save()

    def save(self) -> None:
        if (record := self.record) != self._saved:
            self._shared.outbox.save(self.key, record)
            self._saved = record

    def begin(self, source: Source, run: str | None) -> None:
        """Start afresh, for a new run or for live data where there was a run."""
        if self.board.source != "live":
            self.announce(self.board.retire())
        self.abandoned_run = None if self.finished else self.run
        self.board.source, self.run, self.finished = source, run, False
        self.samples, self.time, self.doubted, self.mitigation = 0, -math.inf, -math.inf, None
        self._configure()
        self._reopen()
        self.save()

    def reconfigure(self, model: Model) -> None:
        """Follow a reload. The windows go on unless the model or the alarm settings changed."""
        before = (self.model.digest, self.model.profile, self.board.overrides)
        self.model, self.board.profile, self.board.model = model, model.profile, model.digest
        self._configure()
        if before != (model.digest, model.profile, self.board.overrides):
            self._reopen()

    def recover(self, alarm: Alarm, now: Now) -> None:
        """Take back an alarm that the broker kept and the journal lost."""
        self.board.alarms[alarm.alarm] = alarm
        if alarm.shelved_until is not None:
            self._restore_shelves(
                {alarm.alarm: (alarm.shelved_until, max(alarm.shelved_until - now.wall, 0))}, now
            )
        self.proven = True
        self.announce([alarm])
        self._reopen()

    def expect_held_values(self, held: bool) -> None:
        self.held = held
        self._reopen()

    def flush_incidents(self) -> None:
        for incident in self._recorder.finish():
            self._shared.incidents.save(incident)

    def close(self) -> None:
        self.flush_incidents()
        self._shared.monitor.close(self.track)

    def _configure(self) -> None:
        config, settings = self._shared.setup.config, self.settings
        self.board.overrides = settings.alarms
        self._patience = settings.no_data_after or config.no_data_after
        permit = Permit(settings.actuate, settings.simulated, self.model.fitted_to_unit, config.commands)
        if not settings.actuate:
            self.mitigation = None
        elif self.mitigation:
            self.mitigation.permit = permit
        else:
            self.mitigation = Mitigation(self.board, permit, self._shared.numbering)

    def _open(self) -> None:
        alarms = self.board.alarms.values()
        active = [alarm.alarm for alarm in alarms if is_present(alarm) and alarm.action != SILENCE]
        self.track = self._shared.monitor.open(
            self.key, self.model, self.board.overrides, active, held=self.held
        )
        self._recorder = Recorder(self.model.profile)
        self._blind = None

    def _reopen(self) -> None:
        self.close()
        self._open()

    def _restore_shelves(self, shelves: dict[str, tuple[float, float]], now: Now) -> None:
        # A clock that has stepped back cannot make a shelf outlast its own length.
        for name, (until, seconds) in shelves.items():
            self.board.shelves[name] = Shelf(until, seconds, now.steady + min(until - now.wall, seconds))

    def _apply(self, finding: Finding) -> None:
        if change := self.board.apply(finding):
            self.announce([change])
            if change.change == "raised" and (incident := self._recorder.capture(change)):
                self._shared.incidents.save(incident)

    def _mitigate(self, mitigation: Mitigation, now: Now) -> None:
        if any(alarm.state != "normal" or alarm.command for alarm in self.board.alarms.values()):
            self._shared.outbox.add(mitigation.review(self._feed(), now))

    def _feed(self) -> Feed:
        return Feed(self.track.present, self.track.signals(), self.time, self.heard, self.doubted)
