"""What every kind of log file gives: named columns, read a block of rows at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from fcwatch.arrays import Floats, Ints
from fcwatch.logs.header import Column
from fcwatch.logs.losses import Losses

MAX_COLUMNS = 20_000


class Block(NamedTuple):
    lines: Ints
    """Where each row is in the file."""
    numbers: dict[int, Floats]
    texts: dict[int, Sequence[str]]
    done: float
    """The share of the file that has been read."""


class Table(Protocol):
    path: Path
    columns: list[Column]
    sample: list[list[str]]
    """The first rows, with a cell for each column."""

    def blocks(self, numeric: Sequence[int], textual: Sequence[int], losses: Losses) -> Iterator[Block]:
        """Read from the first row, some columns as numbers and others as text."""


def floats(array: Any) -> Floats:
    """An Arrow float64 array, with NaN for null. Its own to_numpy imports pandas if that is installed."""
    validity, data = array.buffers()
    values = np.frombuffer(data, np.float64, len(array), array.offset * 8)
    if not array.null_count:
        return values
    valid = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")
    return np.where(valid[array.offset : array.offset + len(array)], values, np.nan)
