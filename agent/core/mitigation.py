"""Decides when an alarm's advice becomes a command to the plant's controller.

A command needs all of: the unit's opt-in for that action, a model that knows the unit, no shelf, and a
newest window that shows the fault in fresh data which carries its own time.
"""

import math
from collections import deque
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import msgspec
from msgspec.structs import replace

from agent.core.alarms import AlarmBoard, Now, Numbering, is_present, latches
from agent.core.finding import Finding
from fcwatch.messages import Action, Alarm, Command, CommandOutcome, Reply
from fcwatch.profile import ADJUST_WATER, ANOMALY, NO_DATA, SENSOR_FAULT, Positive, Section

NEVER_COMMANDED = (ANOMALY, SENSOR_FAULT, NO_DATA)
WORTH_ASKING = 1.05  # a smaller rise in water flow is within the noise of the meters
MAX_REASON = 200  # characters of a controller's answer that an alarm repeats


class CommandLimits(Section, frozen=True):
    max_age: Positive = 30.0
    """Seconds by which a sample's time may differ from the agent's clock."""
    expiry: Positive = 10.0
    """Seconds for which a command holds. Unanswered by then, it is issued anew."""
    interval: Positive = 30.0
    """Seconds from an answer to the next command of that type."""
    water_step: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.25
    """The most that one command adds to the water flow, as a share of the profile's maximum."""


@dataclass(frozen=True)
class Permit:
    actions: Collection[str]
    simulated: bool
    """The config says that this unit is a simulator."""
    fitted: bool
    """The model was trained or calibrated on this unit."""
    limits: CommandLimits


class Feed(NamedTuple):
    """A unit's telemetry, as far as it bears on commands."""

    present: Callable[[str], Finding | None]
    signals: Mapping[str, float | None]
    time: float
    """Of the newest sample."""
    heard: float
    """When that sample arrived, on the monotonic clock."""
    doubted: float
    """When a retained or untimed sample last arrived, on the monotonic clock."""


class Order(NamedTuple):
    command: Command
    deadline: float
    """`expires` on the monotonic clock."""


class Mitigation:
    def __init__(self, board: AlarmBoard, permit: Permit, numbering: Numbering) -> None:
        self.permit = permit
        self._board = board
        self._numbering = numbering
        self._waiting: dict[str, Order] = {}  # by action type
        self._answered: dict[str, float] = {}  # by action type, on the clock of `_pace`
        self._recent: deque[Command] = deque(maxlen=16)  # a slow controller answers an expired one

    def review(self, feed: Feed, now: Now) -> list[Alarm | Order]:
        """The commands that are due, each after the alarm message that tells of it."""
        self._waiting = {kind: order for kind, order in self._waiting.items() if order.deadline > now.steady}
        waiting = {order.command.alarm for order in self._waiting.values()}
        out: list[Alarm | Order | None] = []
        for name, alarm in list(self._board.alarms.items()):
            if name in waiting or name in NEVER_COMMANDED:
                continue
            if alarm.command and alarm.command.state == "sent":
                out.append(self._board.note_command(name, replace(alarm.command, state="unanswered")))
            if is_present(alarm) and (finding := feed.present(name)):
                out += self._consider(self._board.alarms[name], finding, feed, now)
        return [message for message in out if message]

    def answer(self, reply: Reply, feed: Feed, now: Now) -> Alarm | None:
        command = next((command for command in self._recent if command.id == reply.id), None)
        if command is None:
            return None
        self._recent.remove(command)
        self._waiting.pop(command.action.type, None)
        self._answered[command.action.type] = self._pace(feed, now)
        alarm = self._board.alarms[command.alarm]
        if alarm.command is None or alarm.occurrence != command.occurrence:
            return None  # raised again since, so it needs a command of its own
        reason, flow = reply.reason[:MAX_REASON], command.action.water_flow
        outcome = CommandOutcome("accepted" if reply.accepted else "refused", command.id, reason, flow)
        return self._board.note_command(command.alarm, outcome)

    def skewed(self, time: float, now: Now) -> bool:
        """Whether a sample's time is too far from the clock. A simulator may run ahead of it."""
        age = now.wall - time
        return not (age if self._board.source == "simulated" else abs(age)) <= self.permit.limits.max_age

    def _consider(self, alarm: Alarm, finding: Finding, feed: Feed, now: Now) -> list[Alarm | Order | None]:
        kind, before = finding.action.type, alarm.command
        if kind not in self.permit.actions or (before and before.state == "refused"):
            return []
        if reason := self._obstacle(alarm, finding, feed, now):
            if before and before.state != "blocked":
                return []
            return [self._board.note_command(alarm.alarm, CommandOutcome("blocked", reason=reason))]
        rested = self._pace(feed, now) - self._answered.get(kind, -math.inf) >= self.permit.limits.interval
        action = self._bounded(finding.action, feed)
        if action is None or kind in self._waiting or not rested:
            return []
        accepted = before.water_flow or 0 if before and before.state == "accepted" else None
        if accepted is not None and (action.water_flow or 0) <= WORTH_ASKING * accepted:
            return []
        order = self._issue(alarm, action, now)
        if before and before.state == "unanswered":
            return [order]
        sent = CommandOutcome("sent", order.command.id, water_flow=action.water_flow)
        return [self._board.note_command(alarm.alarm, sent), order]

    def _obstacle(self, alarm: Alarm, finding: Finding, feed: Feed, now: Now) -> str | None:
        board, max_age = self._board, self.permit.limits.max_age
        if board.source == "replay":
            return "the data is replayed"
        if board.source == "simulated" and not self.permit.simulated:
            return "the data is simulated, and the unit is not configured as simulated"
        if board.source == "live" and not self.permit.fitted:
            return "the data is live, and the model is not fitted to this unit"
        if board.shelved_until(alarm.alarm) is not None:
            return "the alarm is shelved"
        # The window goes on holding such a sample for its own length.
        if now.steady - feed.doubted <= max_age + (board.profile.window or 0):
            return "recent telemetry was retained or had no time"
        if now.steady - feed.heard > max_age or self.skewed(finding.time, now):
            return f"the data's time is more than {max_age:g} s from the agent's clock"
        if not latches(alarm) and any(latches(other) and other.active for other in board.alarms.values()):
            return "the unit is to be shut down"
        return None

    def _bounded(self, action: Action, feed: Feed) -> Action | None:
        """The action within the limits on one command; None if it would change nothing."""
        if action.type != ADJUST_WATER:
            return action
        reformer = self._board.profile.water_to_carbon
        flow = feed.signals.get(reformer.water) if reformer else None
        if reformer is None or flow is None or not action.water_flow:
            return None
        step = self.permit.limits.water_step * reformer.max_water_flow
        asked = min(action.water_flow, round(max(flow, 0) + step, 2), reformer.max_water_flow)
        if asked <= WORTH_ASKING * flow:
            return None
        if asked == action.water_flow or action.target_ratio is None:
            return replace(action, water_flow=asked)
        target = round(action.target_ratio * asked / action.water_flow, 2)
        text = f"Raise the water flow to {asked:g} mL/min, as a step toward {action.water_flow:g}."
        return replace(action, text=text, target_ratio=target, water_flow=asked)

    def _issue(self, alarm: Alarm, action: Action, now: Now) -> Order:
        expiry = self.permit.limits.expiry
        command = Command(
            id=self._numbering.next_command(),
            plant=alarm.plant,
            unit=alarm.unit,
            alarm=alarm.alarm,
            occurrence=alarm.occurrence,
            action=action,
            issued=now.wall,
            expires=now.wall + expiry,
        )
        self._recent.append(command)
        self._waiting[action.type] = order = Order(command, now.steady + expiry)
        return order

    def _pace(self, feed: Feed, now: Now) -> float:
        """The plant's own clock, which for a simulator may run faster than ours."""
        return feed.time if self._board.source == "simulated" else now.steady
