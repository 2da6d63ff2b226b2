"""Turns a workbook's sheet into CSV, so that titles, units and text cells are read in one place."""

import csv
import datetime
import io
import zipfile
from collections.abc import Collection
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from fcwatch.errors import InputError
from fcwatch.logs.header import matches
from fcwatch.spelling import suggestion

MAX_UNPACKED_BYTES = 2**31


def sheet_as_csv(path: Path, name: str | None, wanted: Collection[str]) -> bytes:
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise InputError(f"{path}: over 2 GiB unpacked; save the sheet as CSV")
        with path.open("rb") as file:
            sheet = _choose_sheet(path, CalamineWorkbook.from_filelike(file), name, wanted)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: not a readable workbook ({error}); unpack it, or save it as CSV") from None
    content = io.BytesIO()
    text = io.TextIOWrapper(content, "utf-8", newline="")
    if sheet.height:
        csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
            [cell if type(cell) is float else _text(cell) for cell in row] for row in sheet.iter_rows()
        )
    text.flush()
    return content.getvalue()


def _choose_sheet(
    path: Path, book: CalamineWorkbook, name: str | None, wanted: Collection[str]
) -> CalamineSheet:
    if name is not None:
        if name not in book.sheet_names:
            mend = suggestion(name, book.sheet_names) or f"; it has {book.sheet_names}"
            raise InputError(f"{path}: no sheet {name!r}{mend}")
        return book.get_sheet_by_name(name, load_merged_cells=False)
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
    sheets = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1] or sheets[:1]
    if len(sheets) > 1:
        sheets = [
            sheet
            for sheet in sheets
            if any(matches([*map(str, row)], wanted) > 1 for row in sheet.to_python(nrows=100))
        ] or sheets
    if len(sheets) != 1:
        raise InputError(f"{path}: the log may be on any of {[s.name for s in sheets]}; give --sheet")
    return sheets[0]


def _text(cell: object) -> str:
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return str(cell)
