"""What the broker has said of every unit and agent. No I/O: messages and the time go in."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from agent.core.alarms import Now
from fcwatch.messages import SILENT_AFTER, Alarm, Claim, Diagnosis, Status
from fcwatch.topics import Topics

Contact = Literal["online", "stopped", "offline", "silent"]


@dataclass
class Agent:
    status: Status
    heard: float
    """On the monotonic clock."""

    def contact(self, now: Now) -> Contact:
        """A cut bridge delivers no will, so an agent that has gone `silent` is lost too."""
        if self.status.status == "online" and now.steady - self.heard > SILENT_AFTER:
            return "silent"
        return self.status.status


@dataclass
class Unit:
    key: str
    """`<plant>/<unit>`."""
    agent: str = ""
    alarms: dict[str, Alarm] = field(default_factory=dict)
    diagnosis: Diagnosis | None = None
    heard: float | None = None
    """When the diagnosis arrived, on the monotonic clock; None for a retained one, whose age is unknown."""
    confirmed: bool = False
    """The broker has given an alarm or a diagnosis of it on this connection."""

    def open_alarms(self) -> list[Alarm]:
        return [alarm for alarm in self.alarms.values() if alarm.state != "normal"]


class Fleet:
    """Nothing is dropped for want of news: an alarm stays until its agent says otherwise."""

    def __init__(self, topics: Topics) -> None:
        self.topics = topics
        self.units: dict[str, Unit] = {}
        self.agents: dict[str, Agent] = {}
        self.signal_units: dict[str, dict[str, dict[str, str]]] = {}
        """By agent, plant and signal."""
        self.unreadable: dict[str, str] = {}
        """Topics whose latest message could not be read, with the reason."""
        self.failure: str | None = "connecting to the broker"
        """None while the broker is connected and its retained messages are in."""
        self.on_alarm: Callable[[Alarm], None] = lambda alarm: None
        self.on_diagnosis: Callable[[Unit], None] = lambda unit: None
        self.on_status: Callable[[], None] = lambda: None
        self.on_unit: Callable[[str], None] = lambda key: None
        """Called when a unit comes or goes, or its agent or alarms change."""

    def disconnected(self, failure: str) -> None:
        self.failure = failure
        for unit in self.units.values():
            unit.confirmed = False

    def take(self, topic: str, payload: bytes, retained: bool, now: Now) -> None:
        """An empty payload deletes a retained message."""
        self.unreadable.pop(topic, None)
        try:
            match self.topics.levels(topic):
                case [plant, unit, "alarms", name]:
                    self._take_alarm(f"{plant}/{unit}", name, payload)
                case [plant, unit, "diagnosis"]:
                    self._take_diagnosis(f"{plant}/{unit}", payload, None if retained else now.steady)
                case ["agents", agent, "status"]:
                    self._take_status(agent, payload, retained, now)
                    self.on_status()
                case ["agents", agent, "units"]:
                    self._take_claim(agent, payload)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            self.unreadable[topic] = str(error)[:200]

    def _take_alarm(self, key: str, name: str, payload: bytes) -> None:
        if not payload:
            if key in self.units and self.units[key].alarms.pop(name, None) is not None:
                self._after_deletion(self.units[key])
            return
        alarm = msgspec.json.decode(payload, type=Alarm)
        if (f"{alarm.plant}/{alarm.unit}", alarm.alarm) != (key, name):
            raise ValueError("the message is of another unit or alarm than its topic")
        unit = self._unit(key, alarm.agent)
        unit.confirmed = True
        # An agent publishes its state again on each connect.
        if name not in unit.alarms or unit.alarms[name].id != alarm.id:
            unit.alarms[name] = alarm
            self.on_alarm(alarm)
            self.on_unit(key)

    def _take_diagnosis(self, key: str, payload: bytes, heard: float | None) -> None:
        if not payload:
            if key in self.units:
                self.units[key].diagnosis = None
                self._after_deletion(self.units[key])
            return
        diagnosis = msgspec.json.decode(payload, type=Diagnosis)
        unit = self._unit(key, diagnosis.agent)
        unit.confirmed = True
        if diagnosis != unit.diagnosis:
            unit.diagnosis, unit.heard = diagnosis, heard
            self.on_diagnosis(unit)

    def _take_status(self, name: str, payload: bytes, retained: bool, now: Now) -> None:
        if not payload:
            self.agents.pop(name, None)
            return
        status = msgspec.json.decode(payload, type=Status)
        if not retained:
            self.agents[name] = Agent(status, now.steady)
        elif name not in self.agents or self.agents[name].status != status:
            # It may be days old. If it is only the agent's clock that is behind, the next status mends that.
            self.agents[name] = Agent(status, now.steady - max(0.0, now.wall - status.time))

    def _take_claim(self, agent: str, payload: bytes) -> None:
        claim = msgspec.json.decode(payload, type=Claim) if payload else Claim(agent=agent, units=())
        self.signal_units[agent], claimed = claim.signal_units, set(claim.units)
        for key in claimed:
            if key.count("/") == 1 and not {"+", "#"} & set(key):
                self._unit(key, "" if key in self.units and self.units[key].agent else agent)
        # This is how a unit goes that was forgotten while we were away.
        for key, unit in list(self.units.items()):
            if unit.agent == agent and key not in claimed and not unit.confirmed:
                del self.units[key]
                self.on_unit(key)

    def _unit(self, key: str, agent: str) -> Unit:
        unit = self.units.get(key)
        if unit is None or agent not in ("", unit.agent):
            unit = self.units.setdefault(key, Unit(key))
            unit.agent = agent
            self.on_unit(key)
        return unit

    def _after_deletion(self, unit: Unit) -> None:
        if not unit.alarms and unit.diagnosis is None:
            del self.units[unit.key]
        self.on_unit(unit.key)
