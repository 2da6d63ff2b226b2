"""Puts one unit's samples on a regular grid that follows the data's own time.

One sample fills a slot. Duplicates, late samples and the surplus of a faster stream are dropped, and
slots that a slower stream skips are NaN. A jump of the clock, either way, is believed only when the next
sample agrees with it: a new stretch then begins, with empty windows.
"""

import math
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fcwatch.arrays import Floats, Ints
from fcwatch.profile import Profile

# In periods. More than a half, so that jitter cannot flip samples between two slots.
_SLACK = 0.75
_PIECE = 512  # samples; after an irregular one, the rest of its piece is taken one by one


@dataclass(slots=True)
class Stretch:
    """Grid rows with no jump of the clock among them."""

    fresh: bool
    """Nothing before these rows belongs with them."""
    cells: "array[float]" = field(default_factory=lambda: array("d"))
    """Row after row of (time, *signals)."""
    ordinals: "array[int]" = field(default_factory=lambda: array("q"))
    """For each row, the index in the stream of the sample that completed it."""


class Timeline:
    __slots__ = (
        "_closed",
        "_grid",
        "_hole",
        "_jump",
        "_last",
        "_open",
        "_period",
        "_rows",
        "_stray",
        "count",
    )

    def __init__(self, profile: Profile) -> None:
        self._period = profile.period
        self._rows = profile.hop_rows
        self._jump = max(profile.window_hops * profile.hop_rows, 10)
        self._hole = (math.nan,) * len(profile.signals)
        self._grid = self._last = math.nan
        self._stray: Sequence[float] | None = None
        self._closed: list[Stretch] = []
        self._open = Stretch(fresh=True)
        self.count = 0

    @property
    def due(self) -> bool:
        """Whether `take` has a block to give."""
        return self.waiting > 0

    @property
    def waiting(self) -> int:
        """The complete blocks that have not been taken."""
        earlier = sum(len(stretch.ordinals) for stretch in self._closed) if self._closed else 0
        return (earlier + len(self._open.ordinals)) // self._rows

    def add(self, row: Sequence[float]) -> None:
        """Take one sample, (time, *signals)."""
        time = row[0]
        ahead = (time - self._grid) / self._period
        if -self._jump <= ahead <= self._jump:
            self._stray = None
            if ahead >= 1 - _SLACK and time > self._last:
                if ahead >= 1 + _SLACK:
                    self._skip(round(ahead) - 1, time)
                self._place(row)
        elif math.isnan(self._grid):
            self._begin(row)
        elif self._stray is not None and time > self._stray[0]:
            stray, self._stray = self._stray, None
            self._skip(-len(self._open.ordinals) % self._rows, time)
            if self._open.ordinals:
                self._closed.append(self._open)
            self._open = Stretch(fresh=True)
            if time - stray[0] < (self._jump - 1) * self._period:
                self._begin(stray)
                return self.add(row)
            self._begin(row)
        else:
            self._stray = row
        self.count += 1
        return None

    def extend(self, rows: Floats) -> None:
        """Take many samples: the same as `add` for each, but at once while each fills the next slot."""
        if len(rows) and math.isnan(self._grid):
            self.add(rows[0].tolist())
            rows = rows[1:]
        for start in range(0, len(rows), _PIECE):
            self._extend(rows[start : start + _PIECE])

    def _extend(self, rows: Floats) -> None:
        times = rows[:, 0]
        slots = np.empty(len(rows) + 1)
        slots[0], slots[1:] = self._grid, self._period
        np.add.accumulate(slots, out=slots)  # summed as `add` sums, to the last bit
        ahead = (times - slots[:-1]) / self._period
        regular = np.zeros(len(slots), dtype=np.bool_)  # ends with False, for `argmin` to find
        np.less(np.abs(ahead - 1), _SLACK, out=regular[:-1])
        regular[1:-1] &= times[1:] > times[:-1]
        count = int(regular.argmin()) if times[0] > self._last else 0
        if count:
            self._open.cells.frombytes(rows[:count].tobytes())
            self._open.ordinals.frombytes(np.arange(self.count, self.count + count, dtype=np.int64).tobytes())
            self._grid, self._last, self._stray = float(slots[count]), float(times[count - 1]), None
            self.count += count
        for row in rows[count:].tolist():
            self.add(row)

    def take(self, most: int) -> Stretch:
        """Remove and return the oldest complete blocks: at least one, and about `most` cells at most."""
        source = self._closed[0] if self._closed else self._open
        width = 1 + len(self._hole)
        rows = min(len(source.ordinals) // self._rows, 1 + most // (width * self._rows)) * self._rows
        cells = rows * width
        taken = Stretch(source.fresh, source.cells[:cells], source.ordinals[:rows])
        del source.cells[:cells], source.ordinals[:rows]
        source.fresh = False
        if self._closed and not source.ordinals:
            del self._closed[0]
        return taken

    def _begin(self, row: Sequence[float]) -> None:
        self._place(row)
        self._grid = row[0]

    def _place(self, row: Sequence[float]) -> None:
        self._open.cells.extend(row)
        self._open.ordinals.append(self.count)
        self._grid += self._period
        self._last = row[0]

    def _skip(self, slots: int, time: float) -> None:
        for _ in range(slots):
            self._place((time, *self._hole))


def on_grid(profile: Profile, times: Floats, values: Floats) -> list[tuple[Floats, Ints]]:
    """A whole recording's stretches: the [row, signal] readings, and the sample that completed each row."""
    timeline = Timeline(profile)
    timeline.extend(np.column_stack([times, values]))
    stretches = []
    while timeline.due:
        stretch = timeline.take(2**62)
        readings = np.frombuffer(stretch.cells).reshape(len(stretch.ordinals), -1)[:, 1:]
        stretches.append((readings, np.frombuffer(stretch.ordinals, dtype=np.int64)))
    return stretches
