"""Saves the samples around each raise as a log that `diagnose` and `train` read."""

import asyncio
import csv
import io
import math
import re
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from fcwatch.arrays import Floats
from fcwatch.errors import InputError
from fcwatch.files import replacing
from fcwatch.messages import Alarm
from fcwatch.profile import Profile

FOLDER_NAME = "incidents"
MIN_BEFORE, MAX_BEFORE = 400, 6_000  # samples kept ahead of a raise
MAX_WAITING = 500  # incidents in memory, should the disk fall behind


@dataclass
class Incident:
    name: str
    columns: tuple[str, ...]
    layout: np.dtype[np.void]
    samples: bytearray
    size: int
    """In bytes, once the samples after the raise are in."""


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


class Recorder:
    """A unit's latest samples, packed: a thousand units must fit in a gateway's memory."""

    __slots__ = ("_before", "_columns", "_filling", "_kept", "_layout", "_new", "_pack", "_room")

    def __init__(self, profile: Profile) -> None:
        longest = max((profile.window or 0, *profile.long_windows))
        hold = max((rule.raise_after or 0 for rule in profile.alarms.values()), default=0)
        self._before = min(max(round((4 / 3 * longest + hold) / profile.period), MIN_BEFORE), MAX_BEFORE)
        self._columns, self._layout, self._pack = _packing(tuple(profile.signals))
        # Filled from the end. It never changes size, which would leave holes in the heap.
        self._kept = bytearray(self._before * self._layout.itemsize)
        self._room = len(self._kept)
        self._new = bytearray()
        self._filling: list[Incident] = []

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

    def capture(self, alarm: Alarm) -> Incident | None:
        """The samples up to a raise, which `settle` goes on adding to."""
        if not (samples := self._kept[self._room :] + self._new):
            return None
        times = np.frombuffer(samples, self._layout)["time"]
        after = len(times) - int(np.argmin(np.abs(times - alarm.time)[::-1]))
        start, end = (
            row * self._layout.itemsize for row in (max(after - self._before, 0), after + self._before // 3)
        )
        incident = Incident(file_name(alarm), self._columns, self._layout, samples[start:end], end - start)
        if len(incident.samples) < incident.size:
            self._filling.append(incident)
        return incident

    def settle(self) -> list[Incident]:
        """Add the new samples to the incidents that wait for them, and return those that are complete."""
        if not self._filling:
            return []
        for incident in self._filling:
            incident.samples += self._new[: incident.size - len(incident.samples)]
        complete = [incident for incident in self._filling if len(incident.samples) == incident.size]
        self._filling = [incident for incident in self._filling if len(incident.samples) < incident.size]
        return complete

    def trim(self) -> None:
        """Call after `settle` and `capture`: one batch can hold more samples than are kept."""
        kept, new = memoryview(self._kept), self._new[-len(self._kept) :]
        older = len(kept) - len(new)
        kept[:older] = kept[len(new) :]
        kept[older:] = new
        self._room = max(self._room - len(new), 0)
        self._new.clear()

    def finish(self) -> list[Incident]:
        """The incidents that will get no more samples."""
        unfinished, self._filling = self._filling, []
        return unfinished


class IncidentFolder:
    """Writes off the event loop, and deletes the oldest logs to stay within its size."""

    def __init__(self, state_dir: Path, megabytes: float) -> None:
        self.megabytes = megabytes
        self.problem: str | None = None
        self._folder = state_dir / FOLDER_NAME
        self._waiting: dict[str, Incident] = {}
        self._sizes: dict[str, int] | None = None  # oldest first
        self._due = asyncio.Event()

    def save(self, incident: Incident) -> None:
        if self.megabytes and len(self._waiting) < MAX_WAITING:
            self._waiting[incident.name] = incident

    def release(self) -> None:
        """Start on what waits. Called on a timer, so that writing does not compete with the alarm itself."""
        if self._waiting:
            self._due.set()

    async def keep_writing(self) -> None:
        while True:
            await self._due.wait()
            self._due.clear()
            await self.write_waiting()

    async def write_waiting(self) -> None:
        for name in list(self._waiting):
            incident = self._waiting.pop(name)
            try:
                await asyncio.to_thread(self._write, name, _as_csv(incident))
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
    samples = np.frombuffer(bytes(incident.samples), incident.layout)
    readings = samples["signals"].clip(-3e38, 3e38)  # what overflowed must still read as out of range
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(incident.columns)
    for time, signals in zip(samples["time"].tolist(), readings.tolist(), strict=True):
        writer.writerow([time, *("" if math.isnan(value) else f"{value:.7g}" for value in signals)])
    return text.getvalue().encode()
