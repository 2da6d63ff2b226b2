"""Turns a local clock's readings into Unix time."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from fcwatch.arrays import Floats

_SLOT = 900  # s; clocks change only on a quarter hour
_EPOCH = datetime(1970, 1, 1)
_LIMITS = (-2e9, 2e11)  # s; years that datetime can hold


class LocalClock:
    """The hour that occurs twice in autumn is told apart by order: its second pass follows the step back."""

    def __init__(self, zone: str) -> None:
        self._zone = UTC if zone == "UTC" else ZoneInfo(zone)
        self._latest = -np.inf

    def _offsets(self, slot: float) -> tuple[float, float]:
        local = _EPOCH + timedelta(seconds=min(max(slot * _SLOT, _LIMITS[0]), _LIMITS[1]))
        first, second = (self._zone.utcoffset(local.replace(fold=fold)) or timedelta() for fold in (0, 1))
        return first.total_seconds(), second.total_seconds()

    def unix(self, readings: Floats) -> Floats:
        """`readings` count seconds from 1970-01-01 00:00 on the local clock."""
        if self._zone is UTC or not len(readings):
            return readings
        slots, slot_of = np.unique(np.nan_to_num(readings // _SLOT), return_inverse=True)
        first, second = np.array([self._offsets(slot) for slot in slots.tolist()])[slot_of].T
        times: Floats = readings - first
        for row in np.flatnonzero(first > second):
            repeat = first[row] - second[row]
            if repeat / 4 < self._latest - times[row] < 2 * repeat:
                times[row] += repeat
            self._latest = times[row]
        return times
