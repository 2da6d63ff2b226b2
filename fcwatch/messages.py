"""The payloads that fcwatch sends and receives. Telemetry, whose keys depend on the profile, aside."""

from typing import Literal

import msgspec

from fcwatch.profile import Severity

SCHEMA = 1
STATUS_EVERY = 5.0  # seconds
SILENT_AFTER = 4 * STATUS_EVERY  # an agent with no status for this long is lost

Problem = Literal["missing", "out_of_range", "stuck", "spiking"]
Source = Literal["live", "simulated", "replay"]
AlarmState = Literal["normal", "unacknowledged", "acknowledged", "returned", "latched", "shelved"]
Change = Literal[
    "raised", "updated", "cleared", "acknowledged", "reset", "shelved", "unshelved", "command", "retired"
]


class Evidence(msgspec.Struct, frozen=True, omit_defaults=True):
    """A signal to look at."""

    signal: str
    value: float | None
    expected: float | None
    unit: str
    problem: Problem | None = None


class Action(msgspec.Struct, frozen=True, omit_defaults=True):
    """What to do about an alarm."""

    type: str
    text: str
    ratio: float | None = None
    target_ratio: float | None = None
    water_flow: float | None = None


class CommandOutcome(msgspec.Struct, frozen=True, omit_defaults=True):
    """What became of an alarm's mitigation command."""

    state: Literal["blocked", "sent", "accepted", "refused", "unanswered"]
    id: str = ""
    reason: str = ""
    water_flow: float | None = None


class Alarm(msgspec.Struct, frozen=True, kw_only=True):
    """One change of one alarm."""

    schema: int = SCHEMA
    id: str
    """Of this change; the same on redelivery."""
    sequence: int
    occurrence: str
    """Shared by every change from one raise until the alarm is normal again."""
    plant: str
    unit: str
    alarm: str
    active: bool
    """The condition is present, or the alarm is latched and waits for a reset."""
    state: AlarmState
    severity: Severity
    time: float
    """The data's own time, in seconds."""
    confidence: float
    source: Source
    model: str
    evidence: tuple[Evidence, ...]
    action: Action
    change: Change = "raised"
    """What this message reports."""
    raised: float | None = None
    """The data's time when the condition last appeared."""
    agent: str = ""
    operator: str | None = None
    """Who asked for this change."""
    shelved_until: float | None = None
    command: CommandOutcome | None = None
    """Only for a unit that opts in to commands."""


class Diagnosis(msgspec.Struct, frozen=True, kw_only=True):
    """A unit's state and latest readings."""

    schema: int = SCHEMA
    plant: str
    unit: str
    agent: str
    diagnosis: str
    confidence: float
    time: float
    source: Source
    signals: dict[str, float | None]
    shelved_until: float | None = None
    """Set while the whole unit is shelved."""


class Progress(msgspec.Struct, frozen=True, kw_only=True):
    """How much of a simulated or replayed run the agent has taken in. The sender paces itself on it."""

    run: str
    samples: int
    finished: bool = False
    """The run's end has arrived, and all of its alarms are published."""
    refused: str | None = None
    """Why the agent rejects this run."""


class OperatorRequest(
    msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True
):
    """A misspelt `alarm` key would widen a request to the whole unit, so unknown keys are refused."""

    request: Literal["acknowledge", "reset", "shelve", "unshelve", "forget"]
    id: str = ""
    """Repeated in the reply."""
    alarm: str | None = None
    """Left out, the request is for all of the unit's alarms."""
    occurrence: str | None = None
    seconds: float | None = None
    """How long to shelve."""
    operator: str | None = None


class Reply(msgspec.Struct, frozen=True, kw_only=True):
    """The agent's answer to an operator, or a controller's answer to a command."""

    id: str
    accepted: bool
    reason: str = ""


class Command(msgspec.Struct, frozen=True, kw_only=True):
    """A mitigation request. A controller must ignore it after `expires` (Unix seconds)."""

    schema: int = SCHEMA
    id: str
    plant: str
    unit: str
    alarm: str
    occurrence: str
    action: Action
    issued: float
    expires: float


class Status(msgspec.Struct, frozen=True, kw_only=True):
    schema: int = SCHEMA
    status: Literal["online", "stopped", "offline"]
    agent: str
    samples: int = 0
    windows: int = 0
    rejected: int = 0
    units: int = 0
    plants: tuple[str, ...] = ()
    lag: float = 0.0
    """Seconds by which intake is behind."""
    problems: tuple[str, ...] = ()
    instance: str = ""
    """Differs for each start of the agent."""
    time: float = 0.0
    """The agent's clock. In the will, the time of connecting."""
    outbox: int = 0
    """Messages that the broker has yet to acknowledge."""


class Claim(msgspec.Struct, frozen=True, kw_only=True):
    """The units that an agent serves, as `<plant>/<unit>`."""

    schema: int = SCHEMA
    agent: str
    units: tuple[str, ...]
    signal_units: dict[str, dict[str, str]] = {}
    """By plant and signal."""
