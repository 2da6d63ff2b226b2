"""One unit's alarms: findings and operators' requests go in, alarm messages come out."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from agent.core.finding import Finding
from agent.core.lifecycle import LATCHING, ORDINARY, Event
from fcwatch.messages import Alarm, Change, CommandOutcome, Source
from fcwatch.profile import SHUT_DOWN, AlarmSettings, Profile

WHOLE_UNIT = "*"


class Refusal(Exception):
    """Why an operator's request cannot be met."""


class Now(NamedTuple):
    wall: float
    """Unix seconds: for what others read."""
    steady: float
    """The monotonic clock: for every timeout."""


class Shelf(NamedTuple):
    until: float
    """Unix seconds."""
    seconds: float
    deadline: float
    """On the monotonic clock."""


@dataclasses.dataclass
class Numbering:
    """Numbers the changes of all units. `origin` keeps ids unique even if a count is ever repeated."""

    agent: str = ""
    origin: str = "offline"
    sequence: int = 0
    commands: int = 0

    def next(self) -> tuple[str, int]:
        self.sequence += 1
        return f"{self.origin}-{self.sequence}", self.sequence

    def next_command(self) -> str:
        self.commands += 1
        return f"{self.origin}-c{self.commands}"


def is_present(alarm: Alarm) -> bool:
    return alarm.active and alarm.state != "latched"


def latches(alarm: Alarm) -> bool:
    return alarm.action.type == SHUT_DOWN


class AlarmBoard:
    """The latest message of each of a unit's alarms, which is all the state that an alarm has."""

    def __init__(
        self,
        profile: Profile,
        unit: str,
        model: str,
        *,
        source: Source = "replay",
        overrides: Mapping[str, AlarmSettings] | None = None,
        numbering: Numbering | None = None,
    ) -> None:
        self.profile = profile
        self.unit = unit
        self.model = model
        self.source = source
        self.overrides = overrides or {}
        self.alarms: dict[str, Alarm] = {}
        self.shelves: dict[str, Shelf] = {}
        self._numbering = numbering or Numbering()

    def apply(self, finding: Finding) -> Alarm | None:
        """The message that a finding causes, if it changes anything."""
        if not math.isfinite(finding.confidence):  # JSON would hold null, which no reader of alarms takes
            finding = dataclasses.replace(finding, confidence=0.0)
        old = self.alarms.get(finding.alarm)
        seen: dict[str, Any] = {"time": finding.time, "confidence": finding.confidence}
        if old is None or not is_present(old):
            return self._raise(finding, old) if finding.active else None
        if not finding.active:
            # The evidence stays: whoever comes to acknowledge must still see what was wrong.
            return self._move(old, Event.END, "cleared", present=False, **seen)
        action = old.action if latches(old) else finding.action
        if (finding.evidence, action) == (old.evidence, old.action):
            return None
        if action.type == SHUT_DOWN and not latches(old):
            return self._raise(finding, None)
        return self._record(old, "updated", evidence=finding.evidence, action=action, **seen)

    def acknowledge(self, name: str | None, operator: str | None = None) -> list[Alarm]:
        return self._move_all(name, Event.ACKNOWLEDGE, "acknowledged", operator)

    def reset(self, name: str | None, operator: str | None = None) -> list[Alarm]:
        chosen = self._open(name)
        for alarm in chosen:
            if is_present(alarm) and (name or latches(alarm)):
                raise Refusal(f"{alarm.alarm} is still present; it ends once the plant runs healthy")
        if not any(alarm.state == "latched" for alarm in chosen):
            raise Refusal(f"{name} is not latched" if name else "no alarm is latched")
        return self._move_all(name, Event.RESET, "reset", operator)

    def shelve(self, name: str | None, seconds: float, now: Now, operator: str | None = None) -> list[Alarm]:
        for alarm in self._open(name):
            if latches(alarm):
                raise Refusal(f"{alarm.alarm} calls for a shutdown and cannot be shelved")
        self.shelves[name or WHOLE_UNIT] = Shelf(now.wall + seconds, seconds, now.steady + seconds)
        return self._follow_shelves(operator)

    def unshelve(self, name: str | None, operator: str | None = None) -> list[Alarm]:
        if name is None and self.shelves:
            self.shelves.clear()
        elif self.shelves.pop(name or WHOLE_UNIT, None) is None:
            raise Refusal(f"{name} has no shelf of its own" if name else "nothing is shelved")
        return self._follow_shelves(operator)

    def expire_shelves(self, now: Now) -> list[Alarm]:
        self.shelves = {name: shelf for name, shelf in self.shelves.items() if shelf.deadline > now.steady}
        return self._follow_shelves(None)

    def shelved_until(self, name: str) -> float | None:
        ends = [self.shelves[scope].until for scope in (name, WHOLE_UNIT) if scope in self.shelves]
        return max(ends, default=None)

    def note_command(self, name: str, outcome: CommandOutcome) -> Alarm | None:
        old = self.alarms[name]
        return None if old.command == outcome else self._record(old, "command", command=outcome)

    def retire(self, operator: str | None = None) -> list[Alarm]:
        """Close every alarm, whatever its state: the unit is forgotten, or its simulated run is replaced."""
        self.shelves.clear()
        return [
            self._record(old, "retired", state="normal", active=False, shelved_until=None, operator=operator)
            for old in self._open(None)
        ]

    def _open(self, name: str | None) -> list[Alarm]:
        return [old for old in self.alarms.values() if old.state != "normal" and name in (None, old.alarm)]

    def _raise(self, finding: Finding, old: Alarm | None) -> Alarm:
        name = finding.alarm
        before = old.state if old else "normal"
        action = old.action if old and before == "latched" else finding.action
        table = LATCHING if action.type == SHUT_DOWN else ORDINARY
        state = table[before, Event.APPEAR]
        if self.shelved_until(name) is not None:
            state = table.get((state, Event.SHELVE), state)
        change_id, sequence = self._numbering.next()
        self.alarms[name] = Alarm(
            id=change_id,
            sequence=sequence,
            occurrence=old.occurrence if old and before != "normal" else change_id,
            plant=self.profile.name,
            unit=self.unit,
            alarm=name,
            active=True,
            state=state,
            severity=self.overrides.get(name, AlarmSettings()).severity or self.profile.severity(name),
            time=finding.time,
            confidence=finding.confidence,
            source=self.source,
            model=self.model,
            evidence=finding.evidence,
            action=action,
            raised=finding.time,
            agent=self._numbering.agent,
            shelved_until=self.shelved_until(name) if state == "shelved" else None,
        )
        return self.alarms[name]

    def _follow_shelves(self, operator: str | None) -> list[Alarm]:
        changes = []
        for old in self._open(None):
            until = self.shelved_until(old.alarm)
            if until is None:
                event = Event.RELEASE_PRESENT if old.active else Event.RELEASE_ABSENT
                changes.append(self._move(old, event, "unshelved", operator=operator, shelved_until=None))
            elif old.state != "shelved":
                changes.append(
                    self._move(old, Event.SHELVE, "shelved", operator=operator, shelved_until=until)
                )
            elif until != old.shelved_until:
                changes.append(self._record(old, "shelved", operator=operator, shelved_until=until))
        return [change for change in changes if change]

    def _move_all(self, name: str | None, event: Event, change: Change, operator: str | None) -> list[Alarm]:
        return [new for old in self._open(name) if (new := self._move(old, event, change, operator=operator))]

    def _move(
        self, old: Alarm, event: Event, change: Change, *, present: bool | None = None, **fields: Any
    ) -> Alarm | None:
        state = (LATCHING if latches(old) else ORDINARY).get((old.state, event))
        if state is None:
            return None
        present = is_present(old) if present is None else present
        return self._record(old, change, state=state, active=present or state == "latched", **fields)

    def _record(self, old: Alarm, change: Change, *, operator: str | None = None, **fields: Any) -> Alarm:
        change_id, sequence = self._numbering.next()
        self.alarms[old.alarm] = new = replace(
            old,
            id=change_id,
            sequence=sequence,
            change=change,
            operator=operator,
            agent=self._numbering.agent,
            **fields,
        )
        return new
