"""Loads a plant profile, built in or from a file, and checks that its parts agree."""

import re
import zoneinfo
from collections.abc import Iterator
from pathlib import Path

import msgspec

from fcwatch import units
from fcwatch.errors import InputError
from fcwatch.profile import (
    ADJUST_WATER,
    ANOMALY,
    BUILT_IN,
    HEALTHY,
    LOW_WATER_TO_CARBON,
    NO_DATA,
    NO_VERDICT,
    PROFILE_FORMAT,
    SENSOR_FAULT,
    STOPPED,
    Profile,
)
from fcwatch.spelling import suggestion
from fcwatch.yaml_file import YamlFile

MAX_SIGNALS = 1000
MAX_CLASSES = 64
MAX_LAGS = 16
MAX_WINDOW_SAMPLES = 100_000

RESERVED_CLASSES = (ANOMALY, SENSOR_FAULT, NO_DATA, STOPPED, NO_VERDICT, LOW_WATER_TO_CARBON)
"""What the agent finds by itself, and so no class that a model is taught."""
RESERVED_SIGNALS = ("time", "source", "run", "end", "label")
"""Keys that telemetry and saved logs use for themselves."""
TOPIC_LEVEL = re.compile(r"\w[\w.-]{0,63}")
TO_FILL = "FILL_IN"
"""What `init` writes where it could not tell which column holds a signal."""

_Problem = tuple[tuple[str | int, ...], str]
_NAME_RULE = "use up to 64 letters, digits and _ . - as it becomes part of a topic"


def load_profile(name_or_path: str | Path) -> Profile:
    """`pemfc`, `sofc`, or the path of a YAML file."""
    own = document = _read(name_or_path)
    base = own.get("extends", str)
    if base is not None:
        if base not in BUILT_IN:
            raise own.error(("extends",), f"{base!r} is not one of {', '.join(BUILT_IN)}")
        document = own.over(_read(base))
    profile = document.convert(Profile)
    if base is not None:
        profile = _inherit(profile, load_profile(base), own)
    for keys, message in problems(profile):
        raise own.error(keys, message)
    return profile


def _read(name_or_path: str | Path) -> YamlFile:
    built_in = name_or_path in BUILT_IN
    path = Path(__file__).with_name("profiles") / f"{name_or_path}.yaml" if built_in else Path(name_or_path)
    if not path.exists():
        raise InputError(f"{path}: no such profile; give pemfc, sofc or a YAML file from `fcwatch init`")
    return YamlFile.read(path, PROFILE_FORMAT)


def _inherit(profile: Profile, base: Profile, own: YamlFile) -> Profile:
    """Fit what was inherited to the sensors and the sample period that this plant has."""
    for name, signal in profile.signals.items():
        if name in base.signals and signal.unit != base.signals[name].unit:
            wanted = base.signals[name].unit
            raise own.error(
                ("signals", name, "unit"),
                f"{base.name}'s ranges and rules are in {wanted}; write `column_unit: {signal.unit}` instead",
            )
        if name not in base.signals and not signal.unit and (mend := suggestion(name, base.signals)):
            raise own.error(
                ("signals", name), f"{base.name} has no such signal (a new one needs a unit){mend}"
            )
    if profile.redundant == base.redundant:
        groups = (tuple(name for name in group if name in profile.signals) for group in base.redundant)
        profile = msgspec.structs.replace(profile, redundant=tuple(g for g in groups if len(g) > 1))
    if profile.hop and profile.hop == base.hop:
        profile = msgspec.structs.replace(profile, hop=max(profile.hop, profile.period))
    if profile.window and profile.window == base.window:
        profile = msgspec.structs.replace(profile, window=max(profile.window, profile.hop or profile.period))
    if profile.reference == base.reference and base.reference and min(base.reference) < (profile.window or 0):
        profile = msgspec.structs.replace(profile, reference=None)
    if profile.window and profile.long_windows == base.long_windows:
        longer = tuple(seconds for seconds in base.long_windows if seconds > profile.window)
        profile = msgspec.structs.replace(profile, long_windows=longer)
    return profile


def plant_name_problem(name: str) -> str | None:
    if name == "agents":
        return "'agents' is taken by the agents' own topics; choose another name"
    return None if TOPIC_LEVEL.fullmatch(name) else f"{name!r} cannot name a plant; {_NAME_RULE}"


def problems(profile: Profile) -> Iterator[_Problem]:
    """Each way in which a profile contradicts itself or passes a limit, with the keys that lead there."""
    if problem := plant_name_problem(profile.name):
        yield ("name",), problem
    try:
        zoneinfo.ZoneInfo(profile.log.zone)
    except (KeyError, ValueError, OSError):
        mend = (
            suggestion(profile.log.zone, zoneinfo.available_timezones()) or "; write one like Europe/Berlin"
        )
        yield ("log", "zone"), f"unknown time zone {profile.log.zone!r}{mend}"
    yield from _signal_problems(profile)
    yield from _reference_problems(profile)
    yield from _timing_problems(profile)
    yield from _class_problems(profile)


def _signal_problems(profile: Profile) -> Iterator[_Problem]:
    if not 1 <= len(profile.signals) <= MAX_SIGNALS:
        yield ("signals",), f"list between 1 and {MAX_SIGNALS} signals"
    if all(signal.input for signal in profile.signals.values()):
        yield ("signals",), "every signal is an input, which leaves none to watch; remove an `input`"
    columns = {profile.log.time: "the time", profile.log.label: "the label"}
    for name, signal in profile.signals.items():
        keys = ("signals", name)
        if name in RESERVED_SIGNALS or not name.isprintable() or not 0 < len(name) <= 200:
            yield keys, f"{name!r} cannot name a signal; choose another name, and give this one as `column`"
        column = signal.column or name
        if column == TO_FILL:
            yield (
                keys,
                f"replace {TO_FILL} with this signal's column, or write `{name}: null` if there is none",
            )
        if columns.setdefault(column, name) != name:
            yield keys, f"the column {column!r} is already read as {columns[column]}; give each its own"
        if signal.range and signal.range[0] >= signal.range[1]:
            yield (*keys, "range"), "write [lowest, highest]"
        try:
            units.conversion(signal.column_unit or signal.unit, signal.unit)
        except ValueError as error:
            yield (*keys, "column_unit"), f"{error}; give a unit of the same quantity, or a multiple (0.1 V)"


def _reference_problems(profile: Profile) -> Iterator[_Problem]:
    named: list[tuple[tuple[str | int, ...], str]] = [(("running", name), name) for name in profile.running]
    for index, group in enumerate(profile.redundant):
        named += [(("redundant", index), name) for name in group]
        if len(set(group)) < max(len(group), 2):
            yield ("redundant", index), "a group lists two or more different signals"
    if feed := profile.water_to_carbon:
        named += [(("water_to_carbon", "water"), feed.water), (("water_to_carbon", "fuel"), feed.fuel)]
    for keys, name in named:
        if name not in profile.signals:
            yield keys, f"{name!r} is not among the signals{suggestion(name, profile.signals)}"
    for name, rule in profile.alarms.items():
        if not feed and (rule.action.type == ADJUST_WATER or name == LOW_WATER_TO_CARBON):
            yield ("alarms", name), "this alarm needs a `water_to_carbon` section; add one"


def _timing_problems(profile: Profile) -> Iterator[_Problem]:
    hop = profile.hop or profile.period
    window = profile.window or 3 * hop
    if hop < profile.period:
        yield ("hop",), f"must be at least the period, {profile.period:g} s"
    if window < hop:
        yield ("window",), f"must be at least the hop, {hop:g} s"
    if any(seconds <= window for seconds in profile.long_windows):
        yield ("long_windows",), f"each must be longer than the window, {window:g} s"
    if max((window, *profile.long_windows, *(profile.reference or ()))) > MAX_WINDOW_SAMPLES * profile.period:
        yield ("window",), f"a window holds at most {MAX_WINDOW_SAMPLES:,} periods; shorten it"
    if profile.reference and abs(profile.reference[0] - profile.reference[1]) < hop:
        yield ("reference",), f"its two ends must be at least a hop, {hop:g} s, apart"
    for key, values in (("lags", profile.lags), ("long_windows", profile.long_windows)):
        if len(set(values)) < len(values) or len(values) > MAX_LAGS:
            yield (key,), f"list at most {MAX_LAGS} values, each once"


def _class_problems(profile: Profile) -> Iterator[_Problem]:
    if HEALTHY not in profile.states:
        yield ("states",), f"must include {HEALTHY}"
    if len(profile.alarms) + len(profile.states) > MAX_CLASSES:
        yield ("alarms",), f"list at most {MAX_CLASSES} alarms and states"
    taught: list[tuple[tuple[str | int, ...], str]] = [(("states",), name) for name in profile.states]
    taught += [(("log", "classes", label), name) for label, name in profile.log.classes.items() if name]
    for keys, name in taught:
        if name in RESERVED_CLASSES and name != STOPPED:
            yield keys, f"{name!r} is a diagnosis of the agent's own; choose another name, such as fault"
    for keys, name in taught + [(("alarms", name), name) for name in profile.alarms]:
        if not TOPIC_LEVEL.fullmatch(name):
            yield keys, f"{name!r} cannot name a class; {_NAME_RULE}"
    for name, rule in profile.alarms.items():
        if name in (*profile.states, STOPPED, NO_VERDICT):
            yield ("alarms", name), "this state raises no alarm; remove it here"
        if name not in RESERVED_CLASSES and (rule.threshold or 0) >= 1:
            yield ("alarms", name, "threshold"), "a fault's threshold is a probability, below 1"
