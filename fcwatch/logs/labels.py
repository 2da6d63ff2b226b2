"""The class of each row, from a label column or from a `start,end,label` file."""

import itertools
import logging
import math
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from fcwatch.arrays import Floats, Labels
from fcwatch.errors import InputError
from fcwatch.logs import cells
from fcwatch.logs.block import Block
from fcwatch.logs.layout import LogLayout
from fcwatch.logs.losses import Losses, quoted
from fcwatch.logs.table import ColumnFinder, open_table
from fcwatch.logs.time_column import SECONDS, UNIX_TIMES, TimeColumn
from fcwatch.profile import HEALTHY, Profile
from fcwatch.spelling import nearest

log = logging.getLogger(__name__)

_NEAR = 100 * 86_400  # s; numbers that all fall this near the log as spreadsheet dates are such dates
_HEALTHY_WORDS = ("0", "false", "no", "normal", "ok", "good", "none", "no_fault")
_COLUMNS = {
    "start": ("start", "start time", "from", "begin"),
    "end": ("end", "end time", "to", "stop"),
    "label": ("label", "class", "state", "fault"),
}


def label_key(label: str) -> str:
    """A label as a class name, whatever its case, spacing and number format.

    >>> label_key(" Air leak. "), label_key("1.0"), label_key("n/a")
    ('air_leak', '1', '')
    """
    text = cells.tidy(re.sub(r"\x1b\[[\d;]*m", "", label))
    if match := re.fullmatch(r"(-?\d+)(?:[.,]0*)?", text):
        return match[1].replace("-", "minus_")
    if text in cells.NO_VALUE and text != "None":
        return ""
    return re.sub(r"\W+", "_", text.casefold()).strip("_")[:64]


def usual_class(key: str) -> str:
    return HEALTHY if key in _HEALTHY_WORDS else f"fault_{key}" if key.isdigit() else key


class Classes:
    """Names the class that a label stands for."""

    def __init__(self, path: Path, profile: Profile) -> None:
        self._path = path
        self._known = (*profile.states, *profile.alarms, *profile.log.classes.values())
        self._by_key = {label_key(name): name for name in self._known}
        self._by_key |= {label_key(label): name for label, name in profile.log.classes.items()}
        self._doubted = False

    def of(self, labels: Sequence[str]) -> Labels:
        runs = [(label, len(list(rows))) for label, rows in itertools.groupby(labels)]
        names = {label: self._name(label) for label in {label for label, _ in runs}}
        return np.repeat(np.array([names[label] for label, _ in runs], np.str_), [rows for _, rows in runs])

    def _name(self, label: str) -> str:
        key = label_key(label)
        name = self._by_key.get(key, usual_class(key))
        if name and name not in self._known and not self._doubted and (near := nearest(name, self._known)):
            self._doubted = True
            log.warning("%s: %s is read as a class of its own, not as %r", self._path, quoted(label), near)
        return name


class Spans:
    """A labels file. A span includes both its ends; where two touch, the later one has the shared moment."""

    def __init__(self, path: Path, profile: Profile, layout: LogLayout, first_time: float) -> None:
        """`layout` holds the time unit and date order of the log, which the labels share."""
        self._path = path
        layout = msgspec.structs.replace(layout, sheet=None, decimal=None)
        table = open_table(path, layout, itertools.chain(*_COLUMNS.values()))
        finder = ColumnFinder(table)
        found = [finder.find(*names) for names in _COLUMNS.values()]
        start, end, label = (-1 if index is None else index for index in found)
        if None in found:
            missing = list(_COLUMNS)[found.index(None)]
            raise InputError(f"{path}: no column {missing!r}; the first line must be start,end,label")
        losses = Losses(path)
        lines: list[int] = []
        names: list[str] = []
        bounds = []
        for block in table.blocks([], [label], losses):
            lines += block.lines.tolist()
            names += block.texts[label]
        if losses.rows or not lines:
            raise InputError(f"{path}: {(losses.skipped() or ['no rows'])[0]}; write start,end,label on each")
        for index, open_end in ((start, -math.inf), (end, math.inf)):
            times = TimeColumn(table, index, None, layout, None)
            blocks = table.blocks(times.numeric, [index], losses)
            parts = [(self._seconds(times, block, first_time), block.texts[index]) for block in blocks]
            seconds = np.concatenate([seconds for seconds, _ in parts])
            for row, text in enumerate(itertools.chain(*(texts for _, texts in parts))):
                if not text.strip():
                    seconds[row] = open_end
                elif not math.isfinite(seconds[row]):
                    raise InputError(
                        f"{path}, line {lines[row]}: {quoted(text)} is not a time like those of the log"
                    )
            bounds.append(seconds)
        classes = Classes(path, profile).of(names)
        order = [
            row for row in np.argsort(bounds[0], kind="stable") if classes[row] or np.isfinite(bounds[0][row])
        ]
        self._starts, self._ends, self._classes = bounds[0][order], bounds[1][order], classes[order]
        self._check([lines[row] for row in order])
        self._ends = np.maximum.accumulate(self._ends)
        self._used = False

    @staticmethod
    def _seconds(times: TimeColumn, block: Block, first_time: float) -> Floats:
        """Against a log with dates, small numbers are seconds (or the header's unit) from its first row."""
        if times.numeric and first_time > UNIX_TIMES[0]:
            numbers = block.numbers[times.numeric[0]]
            if not (times.from_numbers(numbers) > UNIX_TIMES[0]).any():
                if (numbers > UNIX_TIMES[0]).any():
                    return numbers.copy()
                if not times.stated_unit() and (abs(times.from_excel(numbers) - first_time) < _NEAR).all():
                    return times.from_excel(numbers)
                return first_time + numbers * SECONDS[times.stated_unit() or "s"]
        seconds = times.seconds(block)
        if first_time > UNIX_TIMES[0]:  # times of day, with no date, are not guessed at
            seconds[seconds < UNIX_TIMES[0]] = np.nan
        return seconds

    def _check(self, lines: list[int]) -> None:
        longest = 0
        for row, line in enumerate(lines):
            if self._ends[row] < self._starts[row]:
                raise InputError(f"{self._path}, line {line}: the end is before the start; swap them")
            if self._starts[row] < self._ends[longest] and self._classes[row] != self._classes[longest]:
                raise InputError(
                    f"{self._path}, line {line}: overlaps line {lines[longest]}, which has another label; "
                    "end one where the other starts"
                )
            if self._ends[row] >= self._ends[longest]:
                longest = row

    def of(self, times: Floats) -> Labels:
        span = np.searchsorted(self._starts, times, side="right") - 1
        inside = (span >= 0) & (times <= self._ends[span])
        self._used |= bool(inside.any())
        return np.where(inside, self._classes[span], "")

    def check_used(self, log_path: Path, first_time: float, last_time: float) -> None:
        if not self._used:
            raise InputError(
                f"{self._path}: its spans ({self._starts[0]:.0f} to {self._ends[-1]:.0f} s) miss all of "
                f"{log_path} ({first_time:.0f} to {last_time:.0f} s); write the times as the log does"
            )
