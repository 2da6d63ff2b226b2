"""The fleet as the page shows it. A browser that says which version it has gets only what has changed."""

import asyncio
import contextlib
import uuid
from collections import defaultdict
from typing import Any

from agent.clock import clocks
from agent.console.fleet import Fleet, Unit
from agent.dashboard.trend import Trend
from fcwatch.messages import Alarm
from fcwatch.profile import SHUT_DOWN
from fcwatch.text import command_text, evidence_text, time_text

HEARTBEAT = 2.0  # seconds; the page takes the want of an answer for lost contact


class View:
    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        self._trends: defaultdict[str, Trend] = defaultdict(Trend)
        self._news = asyncio.Event()
        self._version = 0
        self._epoch = uuid.uuid4().hex
        """Changes when a unit goes, so that every browser starts afresh."""
        self._shown: dict[str, tuple[int, dict[str, Any]]] = {}
        fleet.on_status = self.announce
        fleet.on_unit = self._unit_changed
        fleet.on_diagnosis = self._diagnosed

    def announce(self) -> None:
        """Wake the browsers that wait."""
        self._version += 1
        self._news.set()
        self._news.clear()

    async def state(self, epoch: str, since: int) -> dict[str, Any]:
        """Answer at once if there is news since that version; else on the next, or at the heartbeat."""
        if (epoch, since) == (self._epoch, self._version):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(HEARTBEAT):
                    await self._news.wait()
        since = since if epoch == self._epoch else -1
        moment = clocks()
        return {
            "epoch": self._epoch,
            "version": self._version,
            "failure": self.fleet.failure,
            "unreadable": [f"{topic}: {why}" for topic, why in list(self.fleet.unreadable.items())[:5]],
            "agents": [
                {"name": name, "contact": agent.contact(moment), "status": agent.status}
                for name, agent in sorted(self.fleet.agents.items())
            ],
            "units": [shown for version, shown in self._shown.values() if version > since],
        }

    def trend(self, key: str) -> dict[str, Any]:
        unit = self.fleet.units.get(key)
        if unit is None or unit.diagnosis is None:
            return {"times": [], "signals": []}
        return {
            **self._trends[key].series(),
            "units": self.fleet.signal_units.get(unit.agent, {}).get(unit.diagnosis.plant, {}),
            "latest": time_text(unit.diagnosis.time),
            "age": None if unit.heard is None else clocks().steady - unit.heard,
        }

    def _diagnosed(self, unit: Unit) -> None:
        assert unit.diagnosis is not None
        self._trends[unit.key].add(unit.diagnosis)
        _, shown = self._shown[unit.key]
        if any(shown[name] != value for name, value in _verdict(unit).items()):
            self._unit_changed(unit.key)

    def _unit_changed(self, key: str) -> None:
        self.announce()
        unit = self.fleet.units.get(key)
        if unit is None:
            self._shown.pop(key, None)
            self._trends.pop(key, None)
            self._epoch = uuid.uuid4().hex
            return
        alarms = [_alarm(alarm) for alarm in unit.open_alarms()]
        self._shown[key] = (
            self._version,
            {"key": key, "agent": unit.agent, "alarms": alarms, **_verdict(unit)},
        )


def _verdict(unit: Unit) -> dict[str, str | None]:
    if unit.diagnosis is None:
        return {"diagnosis": None, "source": None, "shelved": None}
    until = unit.diagnosis.shelved_until
    return {
        "diagnosis": unit.diagnosis.diagnosis,
        "source": unit.diagnosis.source,
        "shelved": None if until is None else time_text(until),
    }


def _alarm(alarm: Alarm) -> dict[str, Any]:
    return {
        "id": alarm.id,
        "name": alarm.alarm,
        "occurrence": alarm.occurrence,
        "state": alarm.state,
        "severity": alarm.severity,
        "source": alarm.source,
        "confidence": alarm.confidence,
        "raised": time_text(alarm.time if alarm.raised is None else alarm.raised),
        "action": alarm.action,
        "latches": alarm.action.type == SHUT_DOWN,
        "evidence": [(evidence.signal, evidence_text(evidence)) for evidence in alarm.evidence],
        "command": alarm.command and command_text(alarm.command),
        "shelved": None if alarm.shelved_until is None else time_text(alarm.shelved_until),
    }
