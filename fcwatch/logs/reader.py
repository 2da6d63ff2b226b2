"""The one log reader: any supported file in, chunks of a profile's signals out."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from fcwatch.arrays import Flags, Floats, Labels
from fcwatch.errors import InputError
from fcwatch.logs.block import Block, Table
from fcwatch.logs.labels import Classes, Spans
from fcwatch.logs.losses import Losses
from fcwatch.logs.mapping import find_signals, is_own_log, missing_columns
from fcwatch.logs.options import LogOptions
from fcwatch.logs.table import ColumnFinder, open_table
from fcwatch.logs.time_column import TIME_NAMES, SharedStamps, TimeColumn
from fcwatch.profile import Profile
from fcwatch.progress import progress_bar

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Chunk:
    times: Floats
    """Seconds, in the file's order."""
    values: Floats
    """A row for each time and a column for each signal, in the signal's unit; NaN where missing."""
    labels: Labels | None
    """Each row's class, or "" where it has none. None if the log has no labels."""


def read_log(
    path: Path,
    profile: Profile,
    *,
    labels: Path | None = None,
    options: LogOptions | None = None,
    progress: str | None = None,
) -> Iterator[Chunk]:
    """Check the header at once, then read as the chunks are taken. `progress` titles a progress bar."""
    options = options or LogOptions()
    layout = options.over(profile.log)
    mapped = [signal.column for signal in profile.signals.values() if signal.column]
    table = open_table(path, layout, [layout.time, *profile.signals, *mapped])
    if is_own_log(table, profile):
        layout = options.over(msgspec.structs.replace(layout, time="time", time_unit=None))
    finder = ColumnFinder(table)
    signals = find_signals(table, finder, profile)
    time = finder.find(layout.time, *(() if options.time else TIME_NAMES))
    if time is None:
        raise missing_columns(
            path, table.columns, [layout.time], set(signals), "give --time (log.time in a profile)"
        )
    clock = TimeColumn(table, time, finder.find(layout.date or "date"), layout, profile.period)
    label = None if labels or not layout.label else finder.find(layout.label, "label")
    scales, offsets = np.array(list(signals.values())).T

    def chunks() -> Iterator[Chunk]:
        losses, stamps, classes = Losses(path), SharedStamps(profile.period), Classes(path, profile)
        spans, first_time, last_time = None, None, 0.0
        texts = [] if label is None else [label]
        for block, times, kept in timed_blocks(table, clock, list(signals), texts, losses, progress):
            values = np.stack([block.numbers[index] for index in signals]).T[kept]
            if (scales != 1).any() or offsets.any():
                with np.errstate(over="ignore"):
                    values = values * scales + offsets
            values = np.ascontiguousarray(values)
            values[np.isinf(values)] = np.nan
            first_time, last_time = times[0] if first_time is None else first_time, times[-1]
            if labels and spans is None:
                as_log = msgspec.structs.replace(layout, time_unit=clock.unit, date_order=clock.dates.order)
                spans = Spans(labels, profile, as_log, first_time)
            named = None if label is None else classes.of(block.texts[label])[kept]
            yield Chunk(stamps.spread(times), values, spans.of(times) if spans else named)
        losses.report_cells()
        if stamps.tick:
            log.info("%s: rows that share a time were spaced %g s apart", path, profile.period)
        if spans:
            spans.check_used(path, first_time or 0.0, last_time)

    return chunks()


def read_whole(
    path: Path,
    profile: Profile,
    *,
    labels: Path | None = None,
    options: LogOptions | None = None,
    progress: str | None = None,
) -> Chunk:
    """The whole log as one chunk."""
    chunks = list(read_log(path, profile, labels=labels, options=options, progress=progress))
    named = [chunk.labels for chunk in chunks if chunk.labels is not None]
    return Chunk(
        np.concatenate([chunk.times for chunk in chunks]),
        np.concatenate([chunk.values for chunk in chunks]),
        np.concatenate(named) if named else None,
    )


def timed_blocks(
    table: Table,
    clock: TimeColumn,
    numeric: Sequence[int],
    textual: Sequence[int],
    losses: Losses,
    progress: str | None,
) -> Iterator[tuple[Block, Floats, Flags | slice]]:
    """Each block, the times of its rows that have one, and which rows those are."""
    rows = 0
    with progress_bar(progress, 100, "%") if progress else nullcontext() as bar:
        for block in table.blocks([*numeric, *clock.numeric], [*textual, *clock.textual], losses):
            times = clock.seconds(block)
            kept = np.isfinite(times)
            if not rows and np.count_nonzero(np.diff(times[kept]) < 0) > max(1, 0.75 * len(times)):
                raise InputError(
                    f"{table.path}: the newest rows come first; sort the log by time, oldest first"
                )
            if kept.all():
                yield block, times, slice(None)
            else:
                _count_untimed(block, clock, ~kept, losses)
                if kept.any():
                    yield block, times[kept], kept
            rows += int(kept.sum())
            if bar is not None:
                bar.update(int(100 * block.done) - bar.n)
    del losses.cells[clock.title]  # counted as rows
    if not rows or losses.rows.total() > max(rows, 10):
        cause = "; ".join(losses.skipped()) or "it has only a header"
        raise InputError(
            f"{table.path}: {rows:,} readable rows: {cause}; check the export and its time column"
        )
    losses.report_rows()


def _count_untimed(block: Block, clock: TimeColumn, untimed: Flags, losses: Losses) -> None:
    """Rows with nothing in them are no loss."""
    filled = np.zeros(len(untimed), np.bool_)
    for numbers in block.numbers.values():
        filled |= ~np.isnan(numbers)
    for texts in block.texts.values():
        filled |= np.array([bool(text.strip()) for text in texts])
    if len(lost := np.flatnonzero(untimed & filled)):
        first = int(lost[0])
        losses.skip_rows(
            "with no readable time", int(block.lines[first]), clock.text(block, first), len(lost)
        )
