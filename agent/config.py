"""The agent's config file, key by key."""

from typing import Annotated

import msgspec

from agent.core.mitigation import CommandLimits
from agent.telemetry.source import TelemetrySource
from fcwatch.broker import Broker
from fcwatch.profile import AlarmSettings, Positive, Section

CONFIG_FORMAT = 1
MAX_NAME = 128  # characters of an agent's or a unit's name


class UnitSettings(Section, frozen=True):
    model: str | None = None
    """This unit's own model, in place of its plant's."""
    simulated: bool = False
    """Takes `simulate` and `replay`. Any other unit in the config is live, and refuses them."""
    actuate: tuple[str, ...] = ()
    """The action types that may be sent as commands."""
    no_data_after: Positive | None = None
    alarms: dict[str, AlarmSettings] = msgspec.field(default_factory=dict)


class Limits(Section, frozen=True):
    units: Annotated[int, msgspec.Meta(ge=1, le=1_000_000)] = 2_000
    """Configured units count toward this, but always have room."""
    journal_changes: Annotated[int, msgspec.Meta(ge=10, le=100_000_000)] = 20_000
    incident_megabytes: Annotated[float, msgspec.Meta(ge=0, le=1e6)] = 100.0


class Config(Section, frozen=True):
    format: int = CONFIG_FORMAT
    agent: str | None = None
    broker: str | Broker = Broker()
    state_dir: str | None = None
    models: tuple[str, ...] | None = None
    """One for each plant; the shipped two if left out."""
    serve: tuple[str, ...] = ("+/+",)
    """Filters on `<plant>/<unit>`. Configured units are served too."""
    units: dict[str, UnitSettings] = msgspec.field(default_factory=dict)
    sources: tuple[TelemetrySource, ...] = ()
    no_data_after: Positive | None = None
    diagnosis_interval: Positive = 2.0
    commands: CommandLimits = CommandLimits()
    limits: Limits = Limits()


def is_name(name: str) -> bool:
    """Whether this can stand as one level of a topic."""
    return 0 < len(name) <= MAX_NAME and name.isprintable() and not set(name) & set("/+#")
