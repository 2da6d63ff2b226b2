"""Shrinks signals of any length to what a chart can show, without losing a spike."""

import numpy as np
from numpy.typing import ArrayLike

from fcwatch.arrays import Floats

SLICES = 1000  # about one for each pixel of a wide chart


class Envelope:
    """Each signal's lowest and highest value in at most `SLICES` slices of time, in bounded memory.

    Slices double in width as the data grows, so the result does not depend on how it was cut into
    chunks, or on their order. A value that is not finite counts as missing.

    >>> envelope = Envelope()
    >>> for start in range(0, 1_000_000, 100_000):
    ...     times = np.arange(start, start + 100_000)
    ...     envelope.add(times, times == 654_321)
    >>> len(envelope.times), float(envelope.high.max())
    (977, 1.0)
    """

    def __init__(self) -> None:
        self.times: Floats = np.empty(0)
        """The first time in each slice."""
        self.low: Floats = np.empty((0, 0))
        """A row for each slice and a column for each signal."""
        self.high: Floats = np.empty((0, 0))
        self._width = 2.0**-20

    def add(self, times: ArrayLike, values: ArrayLike) -> None:
        """`values` has a row for each time and, for several signals, a column for each."""
        times = np.asarray(times, dtype=np.float64)
        timed = np.abs(times) < 1e18
        if not timed.any():
            return
        values = np.asarray(values, dtype=np.float64).reshape(len(times), -1)[timed]
        values[np.isinf(values)] = np.nan
        times, low, high = self._shrink(times[timed], values, values)
        if len(self.times):
            times = np.concatenate([self.times, times])
            low, high = np.concatenate([self.low, low]), np.concatenate([self.high, high])
        self.times, self.low, self.high = self._shrink(times, low, high)

    def _shrink(self, times: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats, Floats]:
        if (np.diff(times) < 0).any():
            order = np.argsort(times)
            times, low, high = times[order], low[order], high[order]
        while len(starts := np.flatnonzero(np.diff(np.floor(times / self._width), prepend=-np.inf))) > SLICES:
            self._width *= 2
        return times[starts], np.fmin.reduceat(low, starts), np.fmax.reduceat(high, starts)
