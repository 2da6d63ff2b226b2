"""Finds a profile's signals among a log's columns, and the conversion that each needs."""

import logging
from pathlib import Path

from fcwatch import units
from fcwatch.errors import InputError
from fcwatch.logs.block import Table
from fcwatch.logs.header import Column, folded
from fcwatch.logs.losses import quoted
from fcwatch.logs.table import ColumnFinder
from fcwatch.profile import Profile, Signal
from fcwatch.spelling import nearest

log = logging.getLogger(__name__)

_MISSING_LISTED = 8


def is_own_log(table: Table, profile: Profile) -> bool:
    """Whether fcwatch wrote this log, in seconds and the signals' own units whatever is mapped."""
    expected = ["time", *profile.signals]
    if [column.name for column in table.columns[: len(expected)]] != expected:
        return False
    renamed = any(signal.column not in (None, name) for name, signal in profile.signals.items())
    return renamed or profile.log.time != "time" or table.columns[0].title == "time (s)"


def find_signals(table: Table, finder: ColumnFinder, profile: Profile) -> dict[int, units.Conversion]:
    """Each signal's column and conversion, in the profile's order."""
    own_log = is_own_log(table, profile)
    found: dict[int, units.Conversion] = {}
    missing = []
    for name, signal in profile.signals.items():
        index = None if own_log else finder.find(signal.column or name)
        if index is None:
            index, signal = finder.find(name), Signal(unit=signal.unit)
        if index is None or index in found:
            missing.append(profile.signals[name].column or name)
        else:
            found[index] = _conversion(table, table.columns[index], name, signal)
    if missing:
        raise missing_columns(
            table.path,
            table.columns,
            missing,
            set(found),
            "set each signal's `column` in a profile (fcwatch init)",
        )
    return found


def missing_columns(
    path: Path, columns: list[Column], names: list[str], taken: set[int], mend: str
) -> InputError:
    spare = [column.title for index, column in enumerate(columns) if index not in taken]
    listed = [
        quoted(name) + (f" (nearest: {quoted(near)})" if (near := nearest(name, spare)) else "")
        for name in names[:_MISSING_LISTED]
    ]
    more = f" and {len(names) - _MISSING_LISTED} more" if len(names) > _MISSING_LISTED else ""
    if not all(title.isascii() for title in (*spare, *names)):
        mend += ", or give --encoding if the names are garbled"
    return InputError(f"{path}: no column {', '.join(listed)}{more}; {mend}")


def _conversion(table: Table, column: Column, name: str, signal: Signal) -> units.Conversion:
    expected = signal.column_unit or signal.unit
    stated = column.unit
    if len(column.suffix) > 1 and units.quantity(column.suffix) == units.quantity(signal.unit):
        stated = column.suffix
    part_of_name = column.name != column.title and folded(column.title) == folded(signal.column or name)
    if (
        not stated
        or not expected
        or (signal.column_unit and units.refines(signal.column_unit, stated))
        or (units.quantity(stated) is None and (signal.column_unit or part_of_name))
    ):
        return units.conversion(expected, signal.unit)
    try:
        conversion = units.conversion(stated, signal.unit)
    except ValueError:
        raise InputError(
            f"{table.path}: {quoted(column.title)} is in {quoted(stated)}, which cannot be converted to "
            f"{quoted(signal.unit)}; correct the header, or give the signal a `column_unit` in the profile"
        ) from None
    if conversion != units.conversion(expected, signal.unit):
        log.info("%s: converting %s from %s to %s", table.path, quoted(column.name), stated, signal.unit)
    return conversion
