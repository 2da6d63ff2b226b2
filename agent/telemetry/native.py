"""The native payload: one sample as an object of signal names, or an array of such samples."""

from contextlib import suppress
from math import isfinite, nan
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
from msgspec.structs import astuple

from agent.telemetry.samples import (
    LATEST_TIME,
    MAX_SAMPLES,
    Rejected,
    Row,
    Samples,
    check_size,
    finite,
    parse,
    text_time,
)
from fcwatch.messages import Source
from fcwatch.profile import Profile

MAX_RUN_LENGTH = 128
_SURELY_WITHIN_LIMITS = 3 * MAX_SAMPLES  # bytes; the shortest sample is `{},`
_UNDECODABLE = (msgspec.DecodeError, RecursionError, UnicodeError)
_SOURCES: dict[str, Source] = {"simulated": "simulated", "replay": "replay"}

_Fields = tuple[Any, ...]
"""A sample's time, signals, source, run and end."""


class NativeDecoder:
    def __init__(self, profile: Profile) -> None:
        self._names = tuple(profile.signals)
        self._period, self._zone = profile.period, ZoneInfo(profile.log.zone)
        self._absent = (nan,) * len(self._names)
        # A signal's name need not be an identifier, so fields are numbered and renamed.
        keys = {f"signal_{index}": name for index, name in enumerate(self._names)}
        fields: list[Any] = [
            ("time", float | str | None, None),
            *((field, float, nan) for field in keys),
            ("source", Source, "live"),
            ("run", str | None, None),
            ("end", bool, False),
        ]
        self._sample: Any = msgspec.defstruct("Sample", fields, rename=keys, gc=False)
        self._decode = msgspec.json.Decoder(self._sample | list[self._sample]).decode  # type: ignore[name-defined]
        # A sample with its time, every signal and nothing else is a row as it stands.
        bare = [(field, float) for field in ("time", *keys)]
        row = msgspec.defstruct("Row", bare, rename=keys, gc=False, forbid_unknown_fields=True)
        self._decode_rows = msgspec.json.Decoder(list[row]).decode  # type: ignore[valid-type]

    def decode(self, payload: bytes, now: float) -> Samples:
        """`now` is the time of arrival. Raises Rejected."""
        if len(payload) > _SURELY_WITHIN_LIMITS:
            _check_limits(payload)
        if payload[:1] == b"[":
            with suppress(*_UNDECODABLE):
                rows = list(map(astuple, self._decode_rows(payload)))
                if rows and abs(rows[0][0]) < LATEST_TIME:
                    return rows, "live", None, True, False
        try:
            decoded = self._decode(payload)
        except _UNDECODABLE:
            return self._gather(self._leniently(payload), now)
        if type(decoded) is list:
            return self._gather(list(map(astuple, decoded)), now)
        fields = astuple(decoded)
        time, run = fields[0], decoded.run
        if (
            type(time) is float
            and abs(time) < LATEST_TIME
            and fields[1] is not nan
            and (run is None or len(run) <= MAX_RUN_LENGTH)
        ):
            return [fields[:-3]], decoded.source, run, True, decoded.end
        return self._gather([fields], now)

    def _leniently(self, payload: bytes) -> list[_Fields]:
        """The slower way, in which a bad value costs only its own signal."""
        decoded = parse(payload)
        samples = decoded if type(decoded) is list else [decoded]
        if len(samples) > MAX_SAMPLES:
            raise Rejected(f"the payload holds over {MAX_SAMPLES:,} samples")
        if any(type(sample) is not dict for sample in samples):
            raise Rejected("a sample is not a JSON object")
        return [
            (
                sample.get("time"),
                # A NaN of its own tells a signal that was sent, but is bad, from one that is absent.
                *[finite(sample[name]) + 0.0 if name in sample else nan for name in self._names],
                _SOURCES.get(source.lower(), "live")
                if type(source := sample.get("source")) is str
                else "live",
                _run(sample.get("run")),
                sample.get("end") is True,
            )
            for sample in samples
        ]

    def _gather(self, samples: list[_Fields], now: float) -> Samples:
        source, run = samples[0][-3:-1] if samples else ("live", None)
        if run is not None and len(run) > MAX_RUN_LENGTH:
            raise Rejected(f"the run id is over {MAX_RUN_LENGTH} characters")
        rows: list[Row] = []
        timed, end = True, False
        for index, fields in enumerate(samples):
            if fields[-3] not in (source, "live") or fields[-2] not in (run, None):
                raise Rejected("the samples of one payload name different runs or sources")
            end |= fields[-1]
            if fields[1] is nan and fields[1:-3] == self._absent:
                continue
            time = fields[0]
            if type(time) is float and isfinite(time):
                rows.append(fields[:-3])
            elif time is None:
                timed = False
                rows.append((now - (len(samples) - 1 - index) * self._period, *fields[1:-3]))
            else:
                rows.append((self._time(time, now), *fields[1:-3]))
        if not rows and not end:
            raise Rejected("the payload names none of the plant's signals; map other names with `sources`")
        if rows and not any(abs(row[0]) < LATEST_TIME for row in rows):
            raise Rejected("the time is not in seconds; map other time units with `sources`")
        return rows, source, run, timed, end

    def _time(self, time: Any, now: float) -> float:
        if type(time) is str:
            return text_time(time, self._zone, now)
        seconds = finite(time)
        if not isfinite(seconds):
            raise Rejected("the time is neither a number nor ISO 8601")
        return seconds


def _run(run: Any) -> str | None:
    if type(run) is str:
        return run.encode(errors="replace").decode()
    return f"{finite(run):.17g}" if type(run) in (int, float) else None


def _check_limits(payload: bytes) -> None:
    """Count the samples before any is built: an empty one takes as much memory as a full one."""
    check_size(payload)
    if payload.count(b"{") > MAX_SAMPLES:
        samples = parse(payload)
        if type(samples) is list and len(samples) > MAX_SAMPLES:
            raise Rejected(f"the payload holds over {MAX_SAMPLES:,} samples")
