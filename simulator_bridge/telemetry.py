"""Turns rows of samples into the telemetry messages of one run, each with the moment at which it is due."""

import math
import secrets
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from fcwatch.arrays import Floats
from fcwatch.messages import Source
from fcwatch.profile import Profile

MESSAGE_SAMPLES = 1000
MESSAGE_BYTES = 1 << 20
TICK = 0.05  # s; samples that are due within one tick share a message
LONGEST_PAUSE = 60.0  # s of data; a weekend's gap or one wild timestamp must not stall a replay
_LONGEST_NUMBER = len("-2.2250738585072014e-308")

Rows = tuple[Floats, Floats]  # times, and values [rows, signals] in the profile's order


class Message(NamedTuple):
    due: float  # s from the start of publishing
    samples: int
    payload: bytes


def samples_a_tick(profile: Profile, speed: float) -> int:
    return math.ceil(min(TICK * speed / profile.period, MESSAGE_SAMPLES))


class Telemetry:
    def __init__(self, profile: Profile, source: Source) -> None:
        self.run = secrets.token_hex(6)
        self.end = msgspec.json.encode({"source": source, "run": self.run, "end": True})
        self._longest_pause = max(LONGEST_PAUSE, 10 * profile.period)
        # A struct is made and encoded much faster than a dict; msgspec writes NaN and infinity as null.
        keys = {f"signal_{index}": name for index, name in enumerate(profile.signals)}
        self._sample = msgspec.defstruct(
            "Sample", ["time", *keys, ("source", str, source), ("run", str, self.run)], rename=keys, gc=False
        )
        widest = msgspec.json.encode([self._sample(*["0" * _LONGEST_NUMBER] * (1 + len(keys)))])
        self._most = max(1, min(MESSAGE_SAMPLES, MESSAGE_BYTES // len(widest)))

    def messages(self, blocks: Iterable[Rows], speed: float) -> Iterator[Message]:
        """Each is due by its data's time since the first sample, so that delays never add up."""
        elapsed, previous = 0.0, None
        for times, values in blocks:
            if not len(times):
                continue
            pauses = np.diff(times, prepend=times[0] if previous is None else previous)
            since_start = elapsed + np.cumsum(np.clip(pauses, 0, self._longest_pause))
            elapsed, previous = since_start[-1], times[-1]
            due = since_start / speed
            ticks = [0, *(np.flatnonzero(np.diff(due // TICK)) + 1).tolist(), len(times)]
            for first, last in pairwise(ticks):
                for start in range(first, last, self._most):
                    stop = min(start + self._most, last)
                    yield Message(
                        due[stop - 1], stop - start, self._encode(times[start:stop], values[start:stop])
                    )

    def _encode(self, times: Floats, values: Floats) -> bytes:
        samples = [self._sample(*row) for row in np.column_stack([times, values]).tolist()]
        return msgspec.json.encode(samples if len(samples) > 1 else samples[0])
