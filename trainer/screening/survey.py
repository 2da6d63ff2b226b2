"""Reads a log once, and tells the columns that are sensors from those that are not."""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from fcwatch import units
from fcwatch.arrays import Floats
from fcwatch.errors import InputError
from fcwatch.logs import cells
from fcwatch.logs.block import Table
from fcwatch.logs.header import Column, folded
from fcwatch.logs.labels import label_key
from fcwatch.logs.layout import LogLayout
from fcwatch.logs.losses import Losses, quoted
from fcwatch.logs.mapping import missing_columns
from fcwatch.logs.options import LogOptions
from fcwatch.logs.reader import timed_blocks
from fcwatch.logs.table import ColumnFinder, open_table
from fcwatch.logs.time_column import TIME_NAMES, TimeColumn
from fcwatch.profile_file import MAX_CLASSES

_PERIOD_ROWS = 200_000
_COUNTER_RISES = 20
_TAG_COLUMNS = ("tag", "tagname", "tag_name", "variable", "signal", "sensor", "name", "channel")


@dataclass(frozen=True)
class Survey:
    path: Path
    columns: list[Column]
    finder: ColumnFinder
    layout: LogLayout
    """With all that had to be given or worked out."""
    rows: int
    seconds: float
    period: float
    numeric: list[int]
    """The columns that hold numbers, be they sensors or not."""
    inputs: list[int]
    set_aside: dict[int, str]
    """Why each is no sensor."""
    labels: list[str]
    time_unit_assumed: bool

    @property
    def sensors(self) -> list[int]:
        return [index for index in self.numeric if index not in self.set_aside]

    def short_name(self, index: int) -> str:
        return _short_name(self.finder, self.columns[index], index)


class _Tally:
    """What is known of each numeric column so far."""

    def __init__(self, width: int) -> None:
        self.count, self.rises, self.falls, self.fractions = np.zeros((4, width), np.int64)
        self.low, self.high, self._last = np.full((3, width), np.nan)
        self.checksums = [0] * width

    def add(self, by_column: Floats) -> None:
        by_column[np.isinf(by_column)] = np.nan
        self.count += np.count_nonzero(~np.isnan(by_column), axis=1)
        self.low = np.fmin(self.low, np.fmin.reduce(by_column, axis=1))
        self.high = np.fmax(self.high, np.fmax.reduce(by_column, axis=1))
        self.fractions += np.count_nonzero((by_column > 0) & (by_column < 1), axis=1)
        before = np.column_stack([self._last, by_column[:, :-1]])
        self.rises += np.count_nonzero(by_column > before, axis=1)
        self.falls += np.count_nonzero(by_column < before, axis=1)
        self._last = by_column[:, -1]
        self.checksums = [
            zlib.crc32(row.data, so_far) for row, so_far in zip(by_column, self.checksums, strict=True)
        ]

    def flaw(self, place: int, column: Column, rows: int, texts: int) -> str | None:
        if self.count[place] < rows / 2:
            return "text or damaged" if texts > self.count[place] else "mostly empty"
        if self.low[place] == self.high[place]:
            return "constant"
        if (self.low[place], self.high[place], self.fractions[place]) == (0, 1, 0):
            return "Boolean"
        quantity = units.quantity(column.unit)
        counts_up = not self.falls[place] and self.rises[place] >= min(_COUNTER_RISES, max(rows - 1, 10))
        timer = quantity == "time" and self.rises[place] > 3 * self.falls[place]
        return "time or counter" if timer or (counts_up and quantity is None) else None


def survey(
    path: Path, options: LogOptions, label: str | None, inputs: Sequence[str], ignored: Sequence[str]
) -> Survey:
    layout = options.over(LogLayout())
    table = open_table(path, layout, filter(None, [options.time, label, *inputs, *ignored]))
    finder = ColumnFinder(table)
    time = find_named(table, finder, options.time) if options.time else _find_time(table, finder)
    clock = TimeColumn(table, time, finder.find("date"), layout, None)
    set_aside = {find_named(table, finder, name): "ignored" for name in ignored}
    label_at = find_named(table, finder, label) if label else finder.find("label")
    unlabelled = label_at in set_aside
    texts = [] if label_at is None or unlabelled else [label_at]
    others = [i for i in range(len(table.columns)) if i not in (time, clock.date, label_at, *set_aside)]
    set_aside |= {i: flaw for i in others if (flaw := _evident_flaw(table, finder, i))}
    numeric = [index for index in others if index not in set_aside]
    if not numeric:
        raise InputError(f"{path}: no column beside the time could be a sensor; check the export")

    losses, tally = Losses(path), _Tally(len(numeric))
    labels: dict[str, None] = {}
    rows, last, early_times = 0, 0.0, []
    for block, times, kept in timed_blocks(table, clock, numeric, texts, losses, "Reading"):
        tally.add(np.stack([block.numbers[index][kept] for index in numeric]))
        if rows < _PERIOD_ROWS:
            early_times.append(times)
        rows, last = rows + len(times), times[-1]
        for index in texts:
            labels |= dict.fromkeys(filter(None, map(label_key, dict.fromkeys(block.texts[index]))))
            if len(labels) > MAX_CLASSES:
                title = quoted(table.columns[index].title)
                raise InputError(
                    f"{path}: {title} has over {MAX_CLASSES} labels; give --ignore or another --label"
                )

    wanted = [find_named(table, finder, name) for name in inputs]
    flaws = _flaws(table, numeric, tally, rows, losses, wanted)
    set_aside |= flaws
    if refused := [index for index in wanted if index not in numeric or index in set_aside]:
        cause = set_aside.get(refused[0], "the time or label")
        raise InputError(f"{path}: {quoted(table.columns[refused[0]].title)} cannot be an input: {cause}")
    for index in flaws:
        del losses.cells[table.columns[index].title]
    losses.report_cells()
    found = msgspec.structs.replace(
        layout,
        time=_short_name(finder, table.columns[time], time),
        time_unit="s" if clock.unit_assumed else layout.time_unit,
        date_order=clock.dates.order,
        label=""
        if unlabelled
        else _short_name(finder, table.columns[texts[0]], texts[0])
        if texts
        else "label",
    )
    return Survey(
        path=path,
        columns=table.columns,
        finder=finder,
        layout=found,
        rows=rows,
        seconds=last - early_times[0][0],
        period=_period(table, np.concatenate(early_times)),
        numeric=numeric,
        inputs=wanted,
        set_aside=dict(sorted(set_aside.items())),
        labels=list(labels),
        time_unit_assumed=clock.unit_assumed,
    )


def find_named(table: Table | Survey, finder: ColumnFinder, name: str) -> int:
    index = finder.find(name)
    if index is None:
        raise missing_columns(table.path, table.columns, [name], set(), "write it as the log's header does")
    return index


def _short_name(finder: ColumnFinder, column: Column, index: int) -> str:
    """The name without its unit, unless another column has the same."""
    return column.name if finder.all(column.name) == [index] else column.title


def _holds_moments(table: Table, index: int) -> bool:
    return sum(cells.is_moment(row[index]) for row in table.sample[:9]) > len(table.sample[:9]) / 2


def _find_time(table: Table, finder: ColumnFinder) -> int:
    index = finder.find(*TIME_NAMES)
    if index is not None:
        return index
    places = range(len(table.columns))
    dated = [i for i in places if _holds_moments(table, i)]
    elapsed = [
        i
        for i, column in enumerate(table.columns)
        if units.quantity(column.unit) == "time"
        or "time" in folded(column.name)
        or folded(column.name) == "t"
    ]
    candidates = (
        [i for i in dated if ":" in table.sample[0][i]]
        or dated
        or (elapsed if 0 in elapsed or len(elapsed) == 1 else [])
    )
    if not candidates:
        first = ", ".join(quoted(column.title) for column in table.columns[:5])
        raise InputError(
            f"{table.path}: cannot tell which column is the time (it starts {first}); give --time"
        )
    return candidates[0]


def _evident_flaw(table: Table, finder: ColumnFinder, index: int) -> str | None:
    title = table.columns[index].title
    if not title or title.startswith(("Unnamed: ", "__index_level_")):
        return "no name"
    if len(finder.all(title)) > 1:
        return "name used twice"
    return "time or counter" if _holds_moments(table, index) else None


def _flaws(
    table: Table, numeric: list[int], tally: _Tally, rows: int, losses: Losses, inputs: Collection[int]
) -> dict[int, str]:
    flaws, seen = {}, set()
    for place, index in sorted(enumerate(numeric), key=lambda pair: pair[1] not in inputs):
        column = table.columns[index]
        flaw = tally.flaw(place, column, rows, losses.cells[column.title])
        content = tally.checksums[place], tally.low[place], tally.high[place]
        if index not in inputs or tally.count[place] < rows / 2:
            flaw = flaw or ("copy of another column" if content in seen else None)
            if flaw:
                flaws[index] = flaw
                continue
        seen.add(content)
    return flaws


def _period(table: Table, times: Floats) -> float:
    steps = np.diff(times)
    if not (steps > 0).any():
        raise InputError(f"{table.path}: the time never advances; give a longer log, or another --time")
    period = float(np.median(steps[steps > 0]))
    if np.mean(steps == 0) > 0.3:
        if tags := [column.title for column in table.columns if folded(column.title) in _TAG_COLUMNS]:
            raise InputError(
                f"{table.path}: a row for each {quoted(tags[0])}; export a column for each instead"
            )
        rows_a_tick = np.diff(np.flatnonzero(steps > 0), prepend=-1)
        period /= float(np.median(rows_a_tick))
    return float(f"{period:.3g}" if period < 100 else round(period))
