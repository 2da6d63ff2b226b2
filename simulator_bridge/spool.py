"""Holds a log's samples in a temporary file.

A replay thus knows its length, and refuses a bad log before it has published half of it, with one reading
of the log and no memory that grows with it.
"""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from fcwatch.arrays import Floats
from simulator_bridge.telemetry import MESSAGE_SAMPLES, Rows


class Spool:
    def __init__(self, file: BinaryIO, signals: int) -> None:
        self.rows = 0
        self._file = file
        self._columns = 1 + signals

    def add(self, times: Floats, values: Floats) -> None:
        self._file.write(np.column_stack([times, values]).tobytes())
        self.rows += len(times)

    def __iter__(self) -> Iterator[Rows]:
        self._file.seek(0)
        while block := self._file.read(MESSAGE_SAMPLES * self._columns * np.float64().itemsize):
            rows = np.frombuffer(block).reshape(-1, self._columns)
            yield rows[:, 0], rows[:, 1:]
