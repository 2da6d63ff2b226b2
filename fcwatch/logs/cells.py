"""Numbers as loggers and spreadsheets write them: decimal commas, grouped thousands, marks for no value."""

import math
import re
import unicodedata
from collections.abc import Iterable

from fcwatch.logs.layout import Decimal

NO_VALUE = ("", "-", "--", "---", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "NaN", "nan")
SWITCHES = {"true": 1.0, "on": 1.0, "yes": 1.0, "false": 0.0, "off": 0.0, "no": 0.0}

_EXPONENT = r"(?:[eE][-+]?\d+)?"
_STYLES: dict[Decimal, re.Pattern[str]] = {
    "point": re.compile(rf"[-+]?(?=\.?\d)(?:\d*|[1-9]\d{{0,2}}(?:[, '’]\d{{3}})+)(?:\.\d*)?{_EXPONENT}"),
    "comma": re.compile(rf"[-+]?(?=,?\d)(?:\d*|[1-9]\d{{0,2}}(?:[. '’]\d{{3}})+)(?:,\d*)?{_EXPONENT}"),
}
_TO_PLAIN = {"point": str.maketrans("", "", ", '’"), "comma": str.maketrans(",", ".", ". '’")}
_DATE_OR_TIME = re.compile(
    r"^20\d{6}[ _T]?\d{6}$|\d:\d\d|\d[-/.]\d\d?[-/.]\d|^\d\d?[- ][A-Za-z]{3,9}[- ,]+\d\d"
)


class AmbiguousNumber(Exception):
    """1,234 in a log that shows nowhere else what its comma means."""


def tidy(cell: str) -> str:
    """Without padding, a spreadsheet's text marks, or look-alike characters."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("\u200b", "")
    return cell.strip(" \t\n\0\ufeff\"'")


def _styles(text: str) -> list[Decimal]:
    return [mark for mark, style in _STYLES.items() if style.fullmatch(text)]


def is_number(cell: str) -> bool:
    return bool(_styles(tidy(cell)))


def is_moment(cell: str) -> bool:
    """Whether a cell looks like a date or a time of day."""
    return len(cell) < 50 and bool(_DATE_OR_TIME.search(cell))


def is_value(cell: str) -> bool:
    return bool(cell) and (is_number(cell) or is_moment(cell))


def decimal_mark(cells: Iterable[str]) -> Decimal | None:
    """The mark that most of these cells prove, if any does: 0,5 and 1.234,5 prove a comma; 1,234 nothing."""
    proofs = [styles[0] for cell in set(cells) if len(styles := _styles(tidy(cell))) == 1]
    return max(_STYLES, key=proofs.count) if proofs else None


def number(cell: str, mark: Decimal | None) -> float | None:
    """A cell's number; NaN if it says that there is none; None if it is damaged.

    >>> number("1.234,5", "comma"), number("1,234", "point"), number("100..0", "point")
    (1234.5, 1234.0, None)
    """
    text = tidy(cell)
    styles = _styles(text)
    if not styles:
        return math.nan if text in NO_VALUE else SWITCHES.get(text.lower())
    if mark is None and len(styles) > 1 and "," in text:
        raise AmbiguousNumber
    return float(text.translate(_TO_PLAIN[mark if mark in styles else styles[0]]))
