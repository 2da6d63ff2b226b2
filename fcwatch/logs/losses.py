"""Counts what could not be read, so that nothing is dropped in silence."""

import logging
from collections import Counter
from pathlib import Path

log = logging.getLogger(__name__)

_COLUMNS_LISTED = 5


def quoted(text: str) -> str:
    """A user's text, made short and safe for a terminal."""
    return repr(text if len(text) <= 60 else text[:60] + "…")


class Losses:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.rows: Counter[str] = Counter()
        self.cells: Counter[str] = Counter()
        self._first_row: dict[str, str] = {}
        self._first_cell: dict[str, str] = {}

    def skip_rows(self, reason: str, line: int, text: str = "", count: int = 1) -> None:
        self.rows[reason] += count
        self._first_row.setdefault(reason, f"line {line}" + (f": {quoted(text)}" if text else ""))

    def blank_cell(self, column: str, line: int, text: str) -> None:
        self.cells[column] += 1
        if column not in self._first_cell:
            self._first_cell[column] = f"line {line}: {quoted(text)}"

    def skipped(self) -> list[str]:
        return [
            f"{count:,} row{'s' * (count > 1)} {reason} (first at {self._first_row[reason]})"
            for reason, count in self.rows.most_common()
        ]

    def report_rows(self) -> None:
        for rows in self.skipped():
            log.warning("%s: skipped %s", self._path, rows)

    def report_cells(self) -> None:
        for column, count in self.cells.most_common(_COLUMNS_LISTED):
            cells = f"{count:,} cell{'s' * (count > 1)} of {quoted(column)}"
            log.warning(
                "%s: no number in %s, read as missing (first at %s)",
                self._path,
                cells,
                self._first_cell[column],
            )
        if len(self.cells) > _COLUMNS_LISTED:
            log.warning("%s: the same in %d more columns", self._path, len(self.cells) - _COLUMNS_LISTED)
