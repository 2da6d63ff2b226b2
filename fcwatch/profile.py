"""A plant as data: its signals, how they are windowed, and what each alarm means."""

from typing import Annotated, Literal

import msgspec

from fcwatch.logs.layout import LogLayout

PROFILE_FORMAT = 1
BUILT_IN = ("pemfc", "sofc")

HEALTHY = "healthy"
STOPPED = "stopped"
NO_VERDICT = "no_verdict"
ANOMALY = "anomaly"
SENSOR_FAULT = "sensor_fault"
NO_DATA = "no_data"
LOW_WATER_TO_CARBON = "low_water_to_carbon"

INSPECT = "inspect"
SHUT_DOWN = "shut_down"
ADJUST_WATER = "adjust_water_to_carbon_ratio"

Severity = Literal["warning", "minor", "major", "critical"]
Method = Literal["pfcm-abc-svm", "pca-svm"]
Positive = Annotated[float, msgspec.Meta(gt=0, le=1e9)]
Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A part of a file that users write: a misspelt key is an error."""


class Signal(Section, frozen=True):
    unit: str = ""
    """The unit in which telemetry, `range` and evidence give this signal."""
    column: str | None = None
    """The user's own column or tag, where it differs from the signal's name."""
    column_unit: str | None = None
    """The unit of that column, where it differs from `unit`."""
    range: tuple[float, float] | None = None
    """What a working sensor can read. Outside it, the sensor has failed."""
    input: bool = False
    """Set by the operator or controller. The other signals are predicted from the inputs."""


class Advice(Section, frozen=True):
    type: str = INSPECT
    text: str = "Inspect the plant, starting with the signals in the evidence."


class AlarmSettings(Section, frozen=True):
    """The settings that a config may override for one unit. Training chooses those left out."""

    severity: Severity | None = None
    raise_after: Seconds | None = None
    """How long the condition must last before the alarm is raised."""
    clear_after: Seconds | None = None
    """How long the plant must look well before the alarm clears."""
    threshold: Positive | None = None
    """A fault: the least probability. `anomaly`: the novelty. `low_water_to_carbon`: the ratio."""


class AlarmRule(AlarmSettings, frozen=True):
    action: Advice = Advice()


class WaterToCarbon(Section, frozen=True):
    """A steam reformer's feed: ratio = factor × water [mL/min] / fuel [standard L/min]."""

    water: str
    fuel: str
    max_water_flow: Positive
    factor: Positive = 1.242
    """1.242 for methane metered at 0 °C, 1.333 at 20 °C; divide by the gas's carbon atoms a molecule."""
    target: Positive = 3.0
    min_fuel_flow: Positive = 0.3
    """Below this flow the ratio is mostly meter noise."""


class Profile(Section, frozen=True, kw_only=True, omit_defaults=False):
    format: int = PROFILE_FORMAT
    name: str
    """The `<plant>` of the topics."""
    extends: Literal["pemfc", "sofc"] | None = None
    log: LogLayout = LogLayout()
    signals: dict[str, Signal]
    period: Positive
    """Seconds between samples."""
    hop: Positive | None = None
    """Seconds between verdicts; one period unless given."""
    window: Positive | None = None
    """Seconds that a verdict averages over; three hops unless given."""
    long_windows: tuple[Positive, ...] = ()
    """Longer averages, for weak faults. They join as they fill."""
    reference: tuple[Positive, Positive] | None = None
    """From and to how many seconds ago lies the earlier mean with which the newest windows are compared."""
    settle: Seconds = 0
    """Seconds left unjudged after a start or a gap, while the lags catch up."""
    lags: tuple[Positive, ...] = ()
    """Time constants, in seconds, with which the plant follows its inputs."""
    redundant: tuple[tuple[str, ...], ...] = ()
    """Groups of sensors that can stand in for one another."""
    running: dict[str, float] = {}
    """The plant runs while any of these signals is above its value; always, if none is given."""
    states: tuple[str, ...] = (HEALTHY,)
    """The classes that raise no alarm."""
    alarms: dict[str, AlarmRule] = {}
    water_to_carbon: WaterToCarbon | None = None
    method: Method = "pca-svm"

    @property
    def hop_rows(self) -> int:
        return max(1, round((self.hop or self.period) / self.period))

    @property
    def hop_seconds(self) -> float:
        return self.hop_rows * self.period

    @property
    def window_hops(self) -> int:
        return self.hops(self.window) if self.window else 3

    def hops(self, seconds: float) -> int:
        """The nearest whole number of hops, at least one."""
        return max(1, round(seconds / self.hop_seconds))

    def rule(self, alarm: str) -> AlarmRule:
        """An alarm's settings; one that the profile leaves out advises inspection."""
        return self.alarms.get(alarm, AlarmRule())

    def severity(self, alarm: str) -> Severity:
        return self.rule(alarm).severity or ("minor" if alarm in (ANOMALY, SENSOR_FAULT) else "major")
