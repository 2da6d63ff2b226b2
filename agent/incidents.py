"""Saves the samples around each raise as a log that `diagnose` and `train` read."""

import asyncio
import csv
import io
import random
import re
import struct
from collections.abc import Awaitable, Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agent.compression import compressed, expanded
from fcwatch.arrays import Floats
from fcwatch.errors import InputError
from fcwatch.files import replacing
from fcwatch.messages import Alarm
from fcwatch.profile import Profile

FOLDER_NAME = "incidents"
MIN_BEFORE, MAX_BEFORE = 400, 6_000  # samples kept ahead of a raise
MAX_WAITING = 500  # incidents in memory beyond one for each unit, should the disk fall behind
_PAGE = 50  # samples
_CROWD = 200  # units; so many compress their pages, which nearly halves them for 0.5 µs of CPU a sample


class Incident(NamedTuple):
    name: str
    columns: tuple[str, ...]
    layout: np.dtype[np.void]
    pages: list[bytes]
    tail: bytes
    """The samples after the last whole page."""
    rows: slice
    """Those of all these samples that belong to it."""


class _Extent(NamedTuple):
    """An incident's samples, by their numbers in the unit's stream."""

    name: str
    start: int
    end: int


def file_name(alarm: Alarm) -> str:
    """Ends with the id of the raise, so that `history` can find it."""
    words = (
        re.sub(r"[^A-Za-z0-9_-]", "_", word)[:48] for word in (alarm.plant, alarm.unit, alarm.alarm, alarm.id)
    )
    return f"{'.'.join(words)}.csv"


@lru_cache
def _packing(signals: tuple[str, ...]) -> tuple[tuple[str, ...], np.dtype[np.void], Callable[..., bytes]]:
    """The columns, and a sample's bytes as numpy and as struct know them. A plant's units share these."""
    layout = np.dtype([("time", "<f8"), ("signals", "<f4", (len(signals),))])
    return ("time (s)", *signals), layout, struct.Struct(f"<d{len(signals)}f").pack


def _samples(pages: list[bytes], tail: bytes, layout: np.dtype[np.void]) -> NDArray[np.void]:
    whole = (expanded(page, _PAGE, layout.itemsize) for page in pages)
    return np.frombuffer(b"".join([*whole, tail]), layout)


class Recorder:
    """A unit's latest samples, packed: a thousand units must fit in a gateway's memory.

    They are kept in pages that never change, so an incident shares them and makes no copy.
    """

    __slots__ = ("_before", "_columns", "_filling", "_first", "_layout", "_new", "_pack", "_pages")

    def __init__(self, profile: Profile) -> None:
        longest = max((profile.window or 0, *profile.long_windows))
        hold = max((rule.raise_after or 0 for rule in profile.alarms.values()), default=0)
        self._before = min(max(round((4 / 3 * longest + hold) / profile.period), MIN_BEFORE), MAX_BEFORE)
        self._columns, self._layout, self._pack = _packing(tuple(profile.signals))
        self._pages: list[bytes] = []
        # The number of their first sample. Those below 0 are blanks, so that units do not all page at once.
        self._first = -random.randrange(_PAGE)
        self._new = bytearray(-self._first * self._layout.itemsize)
        self._filling: tuple[_Extent, ...] = ()

    def add(self, row: Sequence[float]) -> None:
        try:
            self._new += self._pack(*row)
        except OverflowError:
            self.extend(np.array([row]))

    def extend(self, rows: Floats) -> None:
        packed = np.empty(len(rows), self._layout)
        with np.errstate(over="ignore"):
            packed["time"], packed["signals"] = rows[:, 0], rows[:, 1:]
        self._new += packed.tobytes()

    def settle(self, units: int) -> list[Incident]:
        """Page the new samples, and return the incidents that they complete. `units` is the fleet's size."""
        new, size = self._new, _PAGE * self._layout.itemsize
        if len(new) >= size:
            whole = len(new) // size * size
            pages = [bytes(new[start : start + size]) for start in range(0, whole, size)]
            self._pages += [compressed(page, _PAGE) for page in pages] if units >= _CROWD else pages
            self._new = new[whole:]
        if not self._filling:
            return []
        complete = [self._cut(extent) for extent in self._filling if extent.end <= self._count]
        self._filling = tuple(extent for extent in self._filling if extent.end > self._count)
        return complete

    def capture(self, alarm: Alarm) -> Incident | None:
        """The samples around a raise, so far. `settle` gives them again once the rest have come."""
        oldest = max(self._first, 0)
        times = _samples(self._pages, bytes(self._new), self._layout)["time"][oldest - self._first :]
        if not len(times):
            return None
        after = self._count - int(np.argmin(np.abs(times - alarm.time)[::-1]))
        extent = _Extent(file_name(alarm), max(after - self._before, oldest), after + self._before // 3)
        if extent.end > self._count:
            self._filling += (extent,)
        return self._cut(extent)

    def trim(self) -> None:
        """Call after `settle` and `capture`: one batch can hold more samples than are kept."""
        oldest = self._count - self._before
        if self._filling:
            oldest = min(oldest, *(extent.start for extent in self._filling))
        if (spare := (oldest - self._first) // _PAGE) > 0:
            del self._pages[:spare]
            self._first += spare * _PAGE

    def finish(self) -> list[Incident]:
        """The incidents that will get no more samples."""
        unfinished, self._filling = self._filling, ()
        return [self._cut(extent) for extent in unfinished]

    @property
    def _count(self) -> int:
        return self._first + _PAGE * len(self._pages) + len(self._new) // self._layout.itemsize

    def _cut(self, extent: _Extent) -> Incident:
        first, skipped = divmod(extent.start - self._first, _PAGE)
        pages = self._pages[first : (extent.end - self._first) // _PAGE + 1]
        rows = slice(skipped, skipped + extent.end - extent.start)
        return Incident(extent.name, self._columns, self._layout, pages, bytes(self._new), rows)


class IncidentFolder:
    """Writes off the event loop, and deletes the oldest logs to stay within its size."""

    def __init__(self, state_dir: Path, megabytes: float) -> None:
        self.megabytes = megabytes
        self.units = 0
        self.problem: str | None = None
        self._folder = state_dir / FOLDER_NAME
        self._waiting: dict[str, Incident] = {}
        self._sizes: dict[str, int] | None = None  # oldest first
        self._due = asyncio.Event()

    def save(self, incident: Incident) -> None:
        room = incident.name in self._waiting or len(self._waiting) < MAX_WAITING + self.units
        if self.megabytes and room:
            self._waiting[incident.name] = incident

    def release(self) -> None:
        """Start on what waits. Called on a timer, so that writing does not compete with the alarm itself."""
        if self._waiting:
            self._due.set()

    async def keep_writing(self, give_way: Callable[[], Awaitable[None]]) -> None:
        while True:
            await self._due.wait()
            self._due.clear()
            for name in list(self._waiting):
                await give_way()
                await self._write_one(name)

    async def write_waiting(self) -> None:
        for name in list(self._waiting):
            await self._write_one(name)

    async def _write_one(self, name: str) -> None:
        try:
            await asyncio.to_thread(self._write, name, _as_csv(self._waiting.pop(name)))
            self.problem = None
        except (OSError, InputError) as error:
            cause = getattr(error, "strerror", error)
            self.problem = f"incident logs cannot be written to disk ({cause})"

    def _write(self, name: str, content: bytes) -> None:
        self._folder.mkdir(exist_ok=True)
        if self._sizes is None:
            for partial in self._folder.glob(".*.partial"):  # left by a power cut
                partial.unlink()
            found = [(file.stat(), file.name) for file in self._folder.glob("*.*.*.*-*.csv")]
            self._sizes = {
                name: stat.st_size for stat, name in sorted(found, key=lambda item: item[0].st_mtime)
            }
        self._sizes.pop(name, None)
        total = sum(self._sizes.values()) + len(content)
        while self._sizes and total > self.megabytes * 1e6:
            oldest = next(iter(self._sizes))
            (self._folder / oldest).unlink(missing_ok=True)
            total -= self._sizes.pop(oldest)
        with replacing(self._folder / name) as file:
            file.write(content)
        self._sizes[name] = len(content)


def _as_csv(incident: Incident) -> bytes:
    samples = _samples(incident.pages, incident.tail, incident.layout)[incident.rows]
    readings = samples["signals"].clip(-3e38, 3e38)  # what overflowed must still read as out of range
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(incident.columns)
    line = "%r" + ",%.7g" * readings.shape[1] + "\n"
    body: str = line * len(samples) % tuple(np.column_stack([samples["time"], readings]).ravel().tolist())
    return (header.getvalue() + body.replace("nan", "")).encode()
