"""Builds one unit's samples from values that arrive apart, share a time, or come only on change."""

import math
from dataclasses import dataclass

from agent.telemetry.samples import MAX_SAMPLES, Row

Values = dict[int, float]
"""By the signal's place in the profile; NaN for one that is reported as failed."""

_MAX_OPEN = 100
_NETWORK_JITTER = 0.25  # s
# A publisher may batch its changes (Kepware for 10 s). Held samples must not run ahead of those.
_BATCH_DELAY = 15.0  # s


@dataclass(slots=True)
class _Open:
    time: float
    values: Values
    timed: bool
    arrival: float


class Assembler:
    """A sample is released once it, or a later one, has every signal, or after a period's wait."""

    def __init__(self, signals: int, period: float, hold: float) -> None:
        self._signals, self._period, self._hold = range(signals), period, hold
        self._open: list[_Open] = []
        self._rows: list[Row] = []
        self._timed = True
        self._stamps: dict[int, tuple[float, int]] = {}
        self._held = [(-math.inf, math.nan)] * signals
        self._last: _Open | None = None
        self._latest = -math.inf
        self.heard = -math.inf

    @property
    def is_busy(self) -> bool:
        """Whether more samples may come of waiting alone."""
        return bool(self._open or self._last)

    def add(self, time: float | None, values: Values, now: float) -> None:
        self._join(_Open(now if time is None else time, values, time is not None, now))

    def add_in_second(self, second: float, values: Values, now: float) -> None:
        """For a clock that counts whole seconds: a signal's values within one are a period apart."""
        by_rank: dict[int, Values] = {}
        for signal, value in values.items():
            stamp, rank = self._stamps.get(signal, (math.nan, 0))
            rank = rank + 1 if stamp == second else 0
            self._stamps[signal] = second, rank
            by_rank.setdefault(rank, {})[signal] = value
        for rank, some in by_rank.items():
            self._join(_Open(second + min(rank * self._period, 1 - self._period / 2), some, True, now))

    def wait(self, now: float) -> None:
        overdue = now - self._period - _NETWORK_JITTER
        while self._open and self._open[0].arrival <= overdue:
            self._release(self._open.pop(0))
        if self._last and not self._open:
            delay = min(self._hold / 2, _BATCH_DELAY) if self._last.timed else _NETWORK_JITTER
            until, expiry = self._last.time + now - self._last.arrival - delay, self._last.time + self._hold
            self._repeat(min(until, expiry + self._period / 2))
            if until > expiry:
                self._last = None

    def take(self) -> tuple[list[Row], bool]:
        """The samples released so far, and whether all are fresh and have their own time."""
        taken = self._rows, self._timed
        self._rows, self._timed = [], True
        return taken

    def _join(self, new: _Open) -> None:
        near = 0.75 * self._period
        place = len(self._open)
        while place and self._open[place - 1].time > new.time - near:
            place -= 1
        for index in range(place, len(self._open)):
            sample = self._open[index]
            if sample.time < new.time + near and sample.values.keys().isdisjoint(new.values):
                sample.values |= new.values
                sample.timed &= new.timed
                place = index
                break
        else:
            place += sum(sample.time <= new.time for sample in self._open[place:])
            self._open.insert(place, new)
        complete = len(self._open[place].values) == len(self._signals)
        for _ in range(place + 1 if complete else len(self._open) - _MAX_OPEN):
            self._release(self._open.pop(0))

    def _release(self, sample: _Open) -> None:
        values = sample.values
        self._timed &= sample.timed
        if not self._hold:
            self._rows.append((sample.time, *[values.get(signal, math.nan) for signal in self._signals]))
            return
        if sample.time - self._latest <= self._hold:
            self._repeat(sample.time)
        for signal, value in values.items():
            self._held[signal] = sample.time, value
        self._timed &= len(values) == len(self._signals)
        self._rows.append(self._held_row(sample.time))
        self._last, self._latest = sample, sample.time

    def _repeat(self, until: float) -> None:
        """Fill the time before `until` with held values, a sample a period."""
        while self._latest + 1.5 * self._period <= until and len(self._rows) < MAX_SAMPLES:
            self._latest += self._period
            self._rows.append(self._held_row(self._latest))
            self._timed = False

    def _held_row(self, time: float) -> Row:
        return time, *[value if abs(time - since) <= self._hold else math.nan for since, value in self._held]
