"""Finds the column names and units among the first rows of a log."""

import re
import statistics
import unicodedata
from collections.abc import Collection, Sequence
from typing import NamedTuple

from fcwatch import units
from fcwatch.logs.cells import is_number, is_value

Row = Sequence[str]

_BRACKETED = re.compile(r"(.*?\S)\s*(?:\[([^\[\]]*)\]|\(((?:[^()]|\([ag]\))*)\))")
_WIDE_BRACKETS = str.maketrans("（）［］【】", "()[][]")
_SUFFIXED = re.compile(r"(.*\S)(?: / | in |, |_| )(\S+)")
_NO_UNIT = re.compile(
    r"|-+|1|n/?a|none|<.*>|off/on|on/off|false/true|closed/open|bool|text|units?|[ymdhs]{2,4}[-/.:].*",
    re.IGNORECASE,
)


class Column(NamedTuple):
    title: str
    """As the log writes it."""
    name: str
    """The title without its unit."""
    unit: str
    suffix: str = ""
    """A last word that may be a unit, as in `pressure_kPa`, or may not, as in `phase_A`."""


def folded(name: str) -> str:
    """Names that differ only in case, spacing or Unicode form are the same name."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


def column(title: str, unit_cell: str = "") -> Column:
    """
    >>> column("U3 (V)")
    Column(title='U3 (V)', name='U3', unit='V', suffix='')
    """
    title = " ".join(
        unicodedata.normalize("NFC", title)
        .translate(_WIDE_BRACKETS)
        .strip("\ufeff\0")
        .removeprefix("# ")
        .split()
    )[:500]
    unit = _bare_unit(unit_cell)
    if (match := _BRACKETED.fullmatch(title)) and not is_number(inner := match[2] or match[3] or ""):
        return Column(title, match[1], unit or _bare_unit(inner))
    if not unit and (match := _SUFFIXED.fullmatch(title)) and units.quantity(match[2]):
        if title[match.end(1) :].startswith((" / ", " in ", ", ")):
            return Column(title, match[1], match[2])
        return Column(title, title, "", match[2])
    return Column(title, title, unit)


def _bare_unit(cell: str) -> str:
    unit = cell.strip()
    if unit[:1] + unit[-1:] in ("[]", "()"):
        unit = unit[1:-1].strip()
    return "" if _NO_UNIT.fullmatch(unit) else unit


def _is_unit(cell: str) -> bool:
    """A known unit, or the word that heads a row of units."""
    return units.quantity(_bare_unit(cell)) is not None or cell.strip().lower() in ("unit", "units")


def _is_units_row(row: Row, share: float) -> bool:
    cells = [cell for cell in row if _bare_unit(cell) or _is_unit(cell)]
    known = sum(map(_is_unit, cells))
    return known > 0 and known >= share * len(cells) and not any(map(is_value, cells))


def matches(row: Row, wanted: Collection[str]) -> int:
    """How many of the wanted (folded) names a row holds."""
    titles = [column(cell) for cell in row if cell and not is_number(cell)]
    return len({folded(name) for title in titles for name in title[:2]}.intersection(wanted))


def find_header(rows: Sequence[Row], wanted: Collection[str]) -> tuple[list[Column], int] | None:
    """The columns, and the index of the first row below their names and units."""
    filled = [row for row in rows if any(row)]
    if not filled:
        return None
    usual = statistics.median_high(sum(map(is_value, row)) for row in filled[len(filled) // 2 :][:9])
    above_data = next(
        (
            index
            for index, row in enumerate(rows)
            if index
            and all(
                sum(map(is_value, near)) > usual / 2 for near in (row, *filter(any, rows[index : index + 2]))
            )
        ),
        len(rows),
    )

    def merit(index: int) -> tuple[int, int, int]:
        names = {cell for cell in rows[index] if re.search(r"\w", cell) and not is_value(cell)}
        found = matches(rows[index], wanted)
        return found if found > 1 else 0, len(names) - sum(map(_is_unit, names)), index

    at = max(range(above_data), key=merit)
    if merit(at)[:2] == (0, 0):
        return None
    start, unit_row = at + 1, []
    while start < len(rows) and not any(rows[start]):
        start += 1
    if start < len(rows) and _is_units_row(rows[start], share=0):
        start, unit_row = start + 1, list(rows[start])
    elif at and _is_units_row(rows[at - 1], share=0.4):
        unit_row = list(rows[at - 1])
    unit_row += [""] * len(rows[at])
    columns = [column(title, unit) for title, unit in zip(rows[at], unit_row, strict=False)]
    while not columns[-1].title:
        columns.pop()
    return columns, start
