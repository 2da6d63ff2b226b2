"""Reads a Parquet log, a batch of rows at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from fcwatch.arrays import Floats, Ints
from fcwatch.errors import InputError
from fcwatch.logs import cells
from fcwatch.logs.block import Block, floats
from fcwatch.logs.header import column
from fcwatch.logs.layout import LogLayout
from fcwatch.logs.losses import Losses, quoted

_BLOCK_CELLS = 400_000
_SAMPLE_ROWS = 100
_TICKS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}


class ParquetTable:
    def __init__(self, path: Path, layout: LogLayout) -> None:
        self.path, self._mark = path, layout.decimal
        try:
            self._file = pyarrow.parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(error) from None
        self._names = self._file.schema_arrow.names
        self.columns = [
            column(field.name, "s" if pa.types.is_duration(field.type) else "")
            for field in self._file.schema_arrow
        ]
        first = next(self._batches(None, _SAMPLE_ROWS), None)
        by_column = [] if first is None else map(_texts, first.columns)
        self.sample = [list(row) for row in zip(*by_column, strict=True)]

    def _damaged(self, error: Exception) -> InputError:
        return InputError(f"{self.path}: damaged Parquet ({error}); export it again")

    def _batches(self, names: list[str] | None, rows: int) -> Iterator[Any]:
        try:
            yield from self._file.iter_batches(rows, columns=names, use_threads=False)
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(error) from None

    def blocks(self, numeric: Sequence[int], textual: Sequence[int], losses: Losses) -> Iterator[Block]:
        names = list({self._names[index] for index in (*numeric, *textual)})
        done = 0
        for batch in self._batches(names, min(32_768, max(256, _BLOCK_CELLS // len(names)))):
            rows = np.arange(done, done + batch.num_rows) + 1
            done += batch.num_rows
            numbers = {i: self._numbers(i, batch[self._names[i]], rows, losses) for i in numeric}
            texts = {i: _texts(batch[self._names[i]]) for i in textual}
            yield Block(rows, numbers, texts, done / self._file.metadata.num_rows)

    def _numbers(self, index: int, array: Any, rows: Ints, losses: Losses) -> Floats:
        if pa.types.is_duration(array.type):
            return _seconds(array)
        try:
            return floats(array.cast(pa.float64(), safe=False))
        except pa.ArrowException:
            texts = _texts(array)
        title, mark = self.columns[index].title, self._mark or cells.decimal_mark(texts)
        try:
            values = [cells.number(text, mark) for text in texts]
        except cells.AmbiguousNumber:
            raise InputError(f"{self.path}: {quoted(title)} holds text with commas; give --decimal") from None
        for row, text, value in zip(rows.tolist(), texts, values, strict=True):
            if value is None:
                losses.blank_cell(title, row, text)
        return np.array(values, np.float64)


def _seconds(duration: Any) -> Floats:
    return floats(duration.cast(pa.int64()).cast(pa.float64(), safe=False)) * _TICKS[duration.type.unit]


def _texts(array: Any) -> Sequence[str]:
    if pa.types.is_duration(array.type):
        return [str(seconds) for seconds in _seconds(array).tolist()]
    try:
        return [text or "" for text in array.cast(pa.string()).to_pylist()]
    except pa.ArrowException:  # lists, structs, bytes that are no text
        return [str(array.type)] * len(array)
