"""Reads a log's time column as seconds, and refuses one whose meaning is in doubt."""

import zoneinfo
from collections.abc import Sequence

import numpy as np

from fcwatch import units
from fcwatch.arrays import Floats
from fcwatch.errors import InputError
from fcwatch.logs import cells
from fcwatch.logs.block import Block, Table
from fcwatch.logs.dates import DAY, AmbiguousDate, DateReader, proven_order
from fcwatch.logs.layout import DateOrder, LogLayout, TimeUnit
from fcwatch.logs.losses import Losses, quoted
from fcwatch.zones import LocalClock

TIME_NAMES = ("time", "timestamp", "time stamp", "datetime", "date time", "date/time")
SECONDS: dict[TimeUnit, float] = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600, "d": DAY}
UNIX_TIMES = (1e8, 7.3e9)  # 1973 to 2200; anything smaller counts from the start of a run
_EXCEL_DAYS = (36_526, 73_050)  # 2000 to 2099
_EXCEL_1970 = 25_569


class TimeColumn:
    def __init__(
        self, table: Table, index: int, date: int | None, layout: LogLayout, period: float | None
    ) -> None:
        """`date` is a column to put before times of day; `period` tells whether seconds are believable."""
        self._table, self._index, self._period = table, index, period
        self.title = table.columns[index].title
        try:
            self._clock = LocalClock(layout.zone)
        except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
            raise InputError(f"unknown time zone {layout.zone!r}; write one like Europe/Berlin") from None
        sample = [row[index] for row in table.sample]
        is_numeric = sum(map(cells.is_number, sample)) > sum(map(cells.is_moment, sample))
        undated = any(cell.strip()[:3].rstrip("0123456789").endswith(":") for cell in sample[:9])
        self.date = date if undated and date != index else None
        self.numeric = [index] if is_numeric else []
        self.textual = [] if is_numeric else [index] if self.date is None else [self.date, index]
        self.unit = self.stated_unit() or layout.time_unit
        self.unit_assumed = False
        self.dates = DateReader(layout.date_order, layout.zone)

    def stated_unit(self) -> TimeUnit | None:
        column = self._table.columns[self._index]
        stated = column.unit or column.suffix
        if units.quantity(stated) != "time":
            return None
        return next((unit for unit in SECONDS if units.conversion(stated, unit).scale == 1), None)

    def seconds(self, block: Block) -> Floats:
        """NaN where a row has no readable time."""
        if self.numeric:
            numbers = block.numbers[self._index]
            self.unit = self.unit or self._evident_unit(numbers[np.isfinite(numbers)])
            return self.from_numbers(numbers)
        texts = self._texts(block)
        try:
            return self.dates.seconds(texts)
        except AmbiguousDate as doubt:
            self.dates.order = self._order_further_on()
            if self.dates.order is None:
                raise InputError(
                    f"{self._table.path}, line {block.lines[texts.index(str(doubt))]}: {quoted(str(doubt))} "
                    "can be read in more than one order; give --date-order dmy, mdy or ymd "
                    "(log.date_order in a profile)"
                ) from None
            return self.dates.seconds(texts)

    def from_numbers(self, numbers: Floats) -> Floats:
        if self.unit == "excel":
            return self.from_excel(numbers)
        scale = SECONDS[self.unit or "s"]
        return numbers * scale if scale >= 1 else numbers / round(1 / scale)

    def from_excel(self, days: Floats) -> Floats:
        return self._clock.unix(np.round((days - _EXCEL_1970) * DAY, 3))

    def text(self, block: Block, row: int) -> str:
        return "" if self.numeric else self._texts(block)[row]

    def _texts(self, block: Block) -> Sequence[str]:
        times = block.texts[self._index]
        if self.date is None:
            return times
        days = (day.removesuffix(" 00:00:00") for day in block.texts[self.date])
        return [f"{day} {time}" for day, time in zip(days, times, strict=True)]

    def _order_further_on(self) -> DateOrder | None:
        for block in self._table.blocks([], self.textual, Losses(self._table.path)):
            days = dict.fromkeys(text.strip().partition(" ")[0] for text in self._texts(block))
            if order := next((order for order in map(proven_order, days) if order in ("dmy", "mdy")), None):
                return order
        return None

    def _evident_unit(self, numbers: Floats) -> TimeUnit | None:
        if not len(numbers):
            return None
        middle = float(np.median(numbers))
        steps = np.diff(numbers)
        step = float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0

        def fits(unit: TimeUnit) -> bool:
            return self._period is not None and 0.6 < step * SECONDS[unit] / self._period < 1.6

        for unit in ("s", "ms", "us", "ns"):
            if 6e8 < middle * SECONDS[unit] < UNIX_TIMES[1] and (unit != "s" or not fits("ms")):
                return unit
        if _EXCEL_DAYS[0] < middle < _EXCEL_DAYS[1] and (fits("d") or 0 < step < 0.005):
            return "excel"
        other = next((unit for unit in SECONDS if unit != "s" and fits(unit)), None)
        if other or middle > UNIX_TIMES[1]:
            raise InputError(
                f"{self._table.path}: {quoted(self.title)} states no unit, and its steps of {step:g} do not "
                f"look like seconds; give --time-unit {other or 'ms'}, or s (log.time_unit in a profile)"
            )
        self.unit_assumed = True
        return "s"


class SharedStamps:
    """Spaces out rows that share a time because the logger's clock is coarser than its sample period."""

    def __init__(self, period: float) -> None:
        self._period = period
        self.tick: float | None = None
        """The clock's step where it is too coarse, otherwise 0."""
        self._stamp, self._count = np.nan, 0

    def spread(self, times: Floats) -> Floats:
        steps = np.diff(times, prepend=self._stamp)
        if self.tick is None:
            tick = float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0
            coarse = np.mean(steps == 0) > 0.3 and tick > 1.5 * self._period
            self.tick = tick if coarse else 0.0
        if not self.tick:
            return times
        rows = np.arange(len(times))
        earlier = rows - np.maximum.accumulate(np.where(steps == 0, -self._count, rows))
        self._stamp, self._count = times[-1], int(earlier[-1]) + 1
        return np.asarray(times + np.minimum(earlier * self._period, self.tick - self._period / 2))
