"""Opens a log by what it holds, whatever its name ends in, and finds columns in it."""

import io
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import msgspec

from fcwatch.errors import InputError
from fcwatch.logs.block import Table
from fcwatch.logs.header import folded
from fcwatch.logs.layout import LogLayout
from fcwatch.logs.losses import quoted

_ZIP, _OLD_EXCEL, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"


def open_table(path: Path, layout: LogLayout, expected: Iterable[str] = ()) -> Table:
    """`expected` column names help to tell the header from the titles above it."""
    # Imported here: a running agent reads no log, and should not carry these libraries.
    from fcwatch.logs.delimited import DelimitedTable

    if not path.is_file():
        cause = (
            "not a file; a log is read more than once, so save it first" if path.exists() else "no such file"
        )
        raise InputError(f"{path}: {cause}")
    wanted = set(map(folded, expected))
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == _PARQUET:
        from fcwatch.logs.parquet import ParquetTable

        return ParquetTable(path, layout)
    if magic in (_ZIP, _OLD_EXCEL):
        from fcwatch.logs.workbook import sheet_as_csv

        content = sheet_as_csv(path, layout.sheet, wanted)
        layout = msgspec.structs.replace(layout, encoding="utf-8")
        return DelimitedTable(path, lambda: io.BytesIO(content), layout, wanted)
    return DelimitedTable(path, lambda: path.open("rb"), layout, wanted)


class ColumnFinder:
    """Finds a column by its title, then by its name without the unit, then ignoring case and spacing."""

    def __init__(self, table: Table) -> None:
        self._path = table.path
        self._places: dict[tuple[int, str], list[int]] = defaultdict(list)
        for index, (title, name, _, suffix) in enumerate(table.columns):
            stem = name[: -len(suffix) - 1] if len(suffix) > 1 or suffix in ("V", "A", "s", "h") else name
            for rank, key in enumerate((title, name, folded(title), folded(name), folded(stem))):
                self._places[rank, key].append(index)

    def all(self, name: str) -> list[int]:
        keys = enumerate((name, name, *[folded(name)] * 3))
        return next((self._places[key] for key in keys if key in self._places), [])

    def find(self, *names: str | None) -> int | None:
        """The column of the first of these names that the log has."""
        for name in filter(None, names):
            places = self.all(name)
            if len(places) > 1:
                raise InputError(
                    f"{self._path}: columns {places[0] + 1} and {places[1] + 1} are both called "
                    f"{quoted(name)}; rename one"
                )
            if places:
                return places[0]
        return None
