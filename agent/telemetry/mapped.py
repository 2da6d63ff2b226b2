"""Decodes another publisher's messages, as a `sources` entry describes them."""

import functools
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any
from zoneinfo import ZoneInfo

from agent.telemetry.assembler import Assembler, Values
from agent.telemetry.samples import (
    LATEST_TIME,
    MAX_SAMPLES,
    Rejected,
    Samples,
    check_size,
    finite,
    parse,
    text_time,
)
from agent.telemetry.source import PLACEHOLDER, TelemetrySource
from fcwatch import units
from fcwatch.profile import Profile
from fcwatch.profile_file import TOPIC_LEVEL

MAX_UNITS = 10_000
_IDLE = 60.0  # s
_MAX_TAG_LENGTH = 500
_EARLIEST_DATE = 1e8  # s; smaller times count from the start of a run

_Tag = tuple[str | None, int, float, float]
"""The unit that a tag names, the signal's place in the profile, and the scale and offset to its unit."""
_Reading = tuple[str | None, float | None, Values]
"""A unit, a time and its values."""


class MappedDecoder:
    def __init__(self, source: TelemetrySource, profile: Profile, max_units: int = MAX_UNITS) -> None:
        self._source, self._profile, self._max_units = source, profile, max_units
        self._keys, self._ticks = source.all_keys, source.ticks_per_second
        self._zone = ZoneInfo(profile.log.zone)
        self._good = {quality.lower() for quality in source.good}
        self._levels = source.topic_pattern.split("/")
        self._tag_pattern = re.compile(
            re.escape(source.tag_pattern)
            .replace(r"\{tag\}", "(?P<tag>.+)")
            .replace(r"\{unit\}", "(?P<unit>.+?)")
        )
        self._signals = {name: (index, 1.0, 0.0) for index, name in enumerate(profile.signals)}
        for index, (name, signal) in enumerate(profile.signals.items()):
            conversion = units.conversion(signal.column_unit or signal.unit, signal.unit)
            self._signals[signal.column or name] = (index, *conversion)
        self._tag = functools.lru_cache(maxsize=2**16)(self._find_tag)
        self._units: dict[str, Assembler] = {}
        self._busy: dict[str, Assembler] = {}
        self.holds = source.hold > 0
        """Whether a working sensor may repeat exactly."""

    def decode(self, topic: str, payload: bytes, now: float) -> list[tuple[str, Samples]]:
        """The samples that this message completes, by unit. Raises Rejected, and then keeps nothing."""
        check_size(payload)
        levels = dict(zip(self._levels, topic.split("/"), strict=False))
        readings = [
            (unit or levels.get("{unit}") or self._unit(record), time, values)
            for record in self._records(payload)
            for unit, time, values in self._readings(record, levels.get("{tag}"), now)
        ]
        # Other tags may share the topic, so they are worth a complaint only while none has matched.
        if not readings and not self._units:
            raise Rejected("no tag in the payload is a signal or `column` of the plant's profile")
        touched = {
            unit: self._assembler(unit, now) for unit in dict.fromkeys(unit for unit, _, _ in readings)
        }
        coarse = self._ticks == 1 and self._profile.period < 1
        for unit, time, values in readings:
            if coarse and time is not None and time.is_integer():
                touched[unit].add_in_second(time, values, now)
            else:
                touched[unit].add(time, values, now)
        return self._taken(touched)

    def flush(self, now: float) -> list[tuple[str, Samples]]:
        """The samples that have waited long enough for their other signals, and the held ones now due."""
        for assembler in self._busy.values():
            assembler.wait(now)
        return self._taken(dict(self._busy))

    def _taken(self, assemblers: dict[str, Assembler]) -> list[tuple[str, Samples]]:
        taken: list[tuple[str, Samples]] = []
        for unit, assembler in assemblers.items():
            rows, timed = assembler.take()
            if rows:
                taken.append((unit, (rows, "live", None, timed, False)))
            if assembler.is_busy:
                self._busy[unit] = assembler
            else:
                self._busy.pop(unit, None)
        return taken

    def _assembler(self, unit: str, now: float) -> Assembler:
        assembler = self._units.pop(unit, None)  # put back below, so the longest silent unit is first
        if assembler is None:
            if not TOPIC_LEVEL.fullmatch(unit):
                raise Rejected("a unit's name has up to 64 letters, digits and _ . -")
            if len(self._units) >= self._max_units:
                oldest = next(iter(self._units))
                if oldest in self._busy or now - self._units[oldest].heard < _IDLE:
                    raise Rejected(f"the source already has {self._max_units:,} units")
                del self._units[oldest]
            assembler = Assembler(len(self._profile.signals), self._profile.period, self._source.hold)
        self._units[unit], assembler.heard = assembler, now
        return assembler

    def _records(self, payload: bytes) -> list[Any]:
        if self._source.shape == "value" and not self._keys.value:
            if payload.lstrip()[:1] in (b"{", b"["):
                raise Rejected("the payload is not a bare value; set the source's keys.value")
            return [payload[:100].decode(errors="replace").strip().strip('"')]
        message = parse(payload)
        records = _at(message, self._keys.records) or message
        records = records if type(records) is list else [records]
        if len(records) > MAX_SAMPLES:
            raise Rejected(f"the payload holds over {MAX_SAMPLES:,} samples")
        return records

    def _unit(self, record: Any) -> str:
        def part(key: re.Match[str]) -> str:
            value = _at(record, key[1])
            if type(value) not in (str, int):
                raise Rejected("the payload lacks the key that names its unit")
            return str(value)

        return PLACEHOLDER.sub(part, self._source.unit or "")

    def _readings(self, record: Any, topic_tag: str | None, now: float) -> Iterable[_Reading]:
        keys = self._keys
        time = self._time(_at(record, keys.time), now)
        values = _at(record, keys.values) if keys.values else record
        pairs: Iterable[tuple[Any, Any]]
        if topic_tag is not None:
            pairs = [(topic_tag, _at(values, keys.value) if keys.value else values)]
        elif keys.tag and type(entries := values if keys.values else [record]) is list:
            return self._entries(entries, time, now)
        elif not keys.tag and type(values) is dict:
            failed = _at(record, keys.errors)
            pairs = [
                *values.items(),
                *((tag, None) for tag in (failed if type(failed) in (dict, list) else ())),
            ]
        else:
            raise Rejected(f"the payload is not in the {self._source.shape} shape")
        by_unit: dict[str | None, Values] = {}
        good = self._is_good(record)
        for tag, value in pairs:
            if found := self._match(tag):
                unit, signal, scale, offset = found
                by_unit.setdefault(unit, {})[signal] = _reading(value, scale, offset) if good else math.nan
        return [(unit, time, some) for unit, some in by_unit.items()]

    def _entries(self, entries: list[Any], time: float | None, now: float) -> Iterator[_Reading]:
        keys = self._keys
        by_unit: dict[str | None, dict[float | None, Values]] = {}
        stamp, own_time = None, time
        for entry in entries:
            if found := self._match(_at(entry, keys.tag)):
                unit, signal, scale, offset = found
                if (next_stamp := _at(entry, keys.value_time)) != stamp:  # entries mostly share theirs
                    stamp, own_time = next_stamp, time if next_stamp is None else self._time(next_stamp, now)
                value = _reading(_at(entry, keys.value), scale, offset) if self._is_good(entry) else math.nan
                by_unit.setdefault(unit, {}).setdefault(own_time, {})[signal] = value
        for unit, by_time in by_unit.items():
            times = sorted(by_time, key=lambda time: now if time is None else time)
            merged = {signal: value for some in by_time.values() for signal, value in some.items()}
            if len(merged) == sum(map(len, by_time.values())) == len(self._profile.signals):
                # Each tag once is a snapshot; an unchanged tag may carry the time of its last change.
                yield unit, times[-1], merged
            else:
                yield from ((unit, time, by_time[time]) for time in times)

    def _match(self, tag: Any) -> _Tag | None:
        return self._tag(tag) if type(tag) is str and len(tag) <= _MAX_TAG_LENGTH else None

    def _find_tag(self, tag: str) -> _Tag | None:
        match = self._tag_pattern.fullmatch(tag)
        if not match or match["tag"] not in self._signals:
            return None
        return match.groupdict().get("unit"), *self._signals[match["tag"]]

    def _is_good(self, entry: Any) -> bool:
        quality = _at(entry, self._keys.quality)
        if quality is None or quality is True:
            return quality is None or "true" in self._good
        return type(quality) not in (dict, list) and str(quality).lower().removesuffix(".0") in self._good

    def _time(self, stamp: Any, now: float) -> float | None:
        if stamp is None:
            return None
        ticks = math.nan if type(stamp) is bool else _number(stamp)
        if not math.isfinite(ticks):
            return text_time(stamp if type(stamp) is str else "", self._zone, now)
        time = ticks / self._ticks
        if abs(time) >= LATEST_TIME or time < _EARLIEST_DATE < 10 * _EARLIEST_DATE < ticks:
            raise Rejected("the time is not in the source's time_unit")
        return time


def _at(record: Any, path: str | None) -> Any:
    if not path or type(record) is not dict:
        return None
    if path in record or "." not in path:
        return record.get(path)
    key, _, rest = path.partition(".")
    return _at(record.get(key), rest)


def _reading(value: Any, scale: float, offset: float) -> float:
    reading = (value if type(value) is float else _number(value)) * scale + offset
    return reading if math.isfinite(reading) else math.nan


def _number(value: Any) -> float:
    """Gateways also send numbers as text, and switches as true and false."""
    if type(value) in (str, bool):
        try:
            return float({"true": 1, "false": 0}.get(value, value))
        except ValueError:
            return math.nan
    return finite(value)
