"""Reads CSV and its kin. Arrow parses each clean block; the csv module takes those that Arrow refuses."""

import csv
import gzip
import io
import itertools
import statistics
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO, cast

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.csv

from fcwatch.arrays import Floats, Ints
from fcwatch.errors import InputError
from fcwatch.logs import cells
from fcwatch.logs.block import MAX_COLUMNS, Block, floats
from fcwatch.logs.header import find_header
from fcwatch.logs.layout import Decimal, LogLayout
from fcwatch.logs.losses import Losses, quoted

BLOCK_CHARACTERS = 2 * 2**20
MAX_LINE_CHARACTERS = 2**20
_SAMPLE_ROWS = 400
_SAMPLE_CELLS = 20_000
# A few degree signs cannot tell one code page from another, so the guess is kept to those of test stations.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


class DelimitedTable:
    def __init__(
        self, path: Path, opener: Callable[[], BinaryIO], layout: LogLayout, wanted: Collection[str]
    ) -> None:
        self.path, self._opener = path, opener
        self._encoding = layout.encoding or self._guess_encoding()
        with self._text() as (text, _):
            lines = io.StringIO(self._next_lines(text, MAX_LINE_CHARACTERS)).readlines()[:_SAMPLE_ROWS]
        self._separator = _separator(lines)
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
        try:
            numbered = [(row, reader.line_num) for row in reader]
        except csv.Error:
            raise InputError(f"{path}, line {reader.line_num}: a cell has no end; mend its quotes") from None
        rows = [row for row, _ in numbered]
        if max(map(len, rows), default=0) > MAX_COLUMNS:
            raise InputError(f"{path}: over {MAX_COLUMNS:,} columns; export fewer")
        header = find_header(rows, wanted)
        if header is None:
            cause = "no row of column names above the data" if any(map(any, rows)) else "the file is empty"
            raise InputError(f"{path}: {cause}; export it again with a header row")
        self.columns, start = header
        self._header_lines = numbered[start - 1][1]
        data = [row for row in rows[start:] if any(row)]
        # Some writers end each row with a separator, and some leave out empty last cells.
        self._width = statistics.mode([*map(len, data), len(self.columns)])
        self._least_width = min(self._width, len(self.columns))
        padding = [""] * len(self.columns)
        self.sample = [(row + padding)[: len(padding)] for row in data if len(row) >= self._least_width]
        self._choose_marks(layout.decimal)

    def _choose_marks(self, given: Decimal | None) -> None:
        """A column's own cells decide its decimal mark; failing that, the other columns do."""
        rows = self.sample[: max(5, _SAMPLE_CELLS // len(self.columns))]
        own = [given or cells.decimal_mark(row[i] for row in rows) for i in range(len(self.columns))]
        proven = [mark for mark in own if mark]
        # Many columns like 20.125 outweigh one like 1,2, which is then more likely a list than a number.
        dotted = sum(
            not mark and any("." in row[i] and cells.is_number(row[i]) for row in rows)
            for i, mark in enumerate(own)
        )
        if dotted > proven.count("comma") > 0:
            proven += ["point"] * dotted
        self._mark = statistics.mode(proven) if proven else None
        shared = self._mark if len(set(proven)) == 1 else None
        self._marks = [mark or shared for mark in own]
        arrow_mark = self._arrow_mark()
        self._untidy = {i for i, mark in enumerate(self._marks) if (mark or "point") != arrow_mark}

    def _arrow_mark(self) -> Decimal:
        return "comma" if self._mark == "comma" else "point"

    @contextmanager
    def _bytes(self) -> Iterator[tuple[BinaryIO, Callable[[], float]]]:
        with self._opener() as file:
            packed, size = file.read(2) == b"\x1f\x8b", file.seek(0, io.SEEK_END)
            file.seek(0)
            try:
                stream = cast(BinaryIO, gzip.GzipFile(fileobj=file)) if packed else file
                yield stream, lambda: file.tell() / size
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise InputError(
                    f"{self.path}: damaged gzip ({error}); copy it again, or unpack it"
                ) from None

    def _guess_encoding(self) -> str:
        with self._bytes() as (stream, _):
            head = stream.read(2**16)
        if len(head) == 2**16:  # stop at a line's end and on an even byte, so that no character is cut in two
            end = max(head.rfind(b"\n"), head.rfind(b"\r"))
            head = head[: end + end % 2 or None]
        guess = charset_normalizer.from_bytes(head, cp_isolation=_ENCODINGS, threshold=1.0).best()
        if guess is None:
            raise InputError(f"{self.path}: not CSV, xlsx or Parquet; if it is text, give --encoding")
        return guess.encoding

    @contextmanager
    def _text(self) -> Iterator[tuple[TextIO, Callable[[], float]]]:
        with self._bytes() as (stream, done):
            try:
                text = io.TextIOWrapper(stream, self._encoding, errors="replace")
            except LookupError:
                raise InputError(f"{self.path}: unknown encoding {self._encoding!r}; try cp1252") from None
            try:
                yield text, done
            except UnicodeError as error:
                raise InputError(f"{self.path}: not {self._encoding} ({error}); give --encoding") from None

    def _next_lines(self, text: TextIO, size: int) -> str:
        block, rest = text.read(size), text.readline(MAX_LINE_CHARACTERS)
        if len(rest) == MAX_LINE_CHARACTERS:
            raise InputError(
                f"{self.path}: a line is over {MAX_LINE_CHARACTERS:,} characters; is this a log?"
            )
        if '"' in block and (block.count('"') + rest.count('"')) % 2:  # inside a cell of several lines
            for _ in range(100):
                rest += (line := text.readline(MAX_LINE_CHARACTERS))
                if line.count('"') % 2:
                    break
        return (block + rest).removeprefix("\ufeff")

    def blocks(self, numeric: Sequence[int], textual: Sequence[int], losses: Losses) -> Iterator[Block]:
        with self._text() as (text, done):
            for _ in range(self._header_lines):
                text.readline()
            line = self._header_lines + 1
            while lines := self._next_lines(text, BLOCK_CHARACTERS):
                if not lines.endswith("\n"):
                    lines = self._without_cut_line(lines, line, losses)
                content = lines.encode()
                ends = np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n"))
                filled = line + np.flatnonzero(np.diff(ends, prepend=-1) > 1)
                parsed = self._by_arrow(content, filled, numeric, textual)
                places, numbers, texts = parsed or self._by_rows(lines, line, [*numeric, *textual], losses)
                for index in set(numeric) - set(numbers):
                    numbers[index] = self._numbers(index, texts[index], places, losses)
                if len(places):
                    yield Block(places, numbers, texts, done())
                line += len(ends)

    def _without_cut_line(self, lines: str, first: int, losses: Losses) -> str:
        """A last line with no line end is whole, unless it stops short of where the lines above it do."""
        above, _, last = lines.rpartition("\n")
        ends = [line.rpartition(self._separator)[2] for line in above.rsplit("\n", 50)[1:]]
        end = last.rpartition(self._separator)[2]
        if (
            last.count('"') % 2
            or 0 < last.count(self._separator) < self._least_width - 1
            or (
                len(ends) >= 20
                and len(end) < min(map(len, ends))
                and (ends[-1].startswith(end) or end.isdigit())
            )
        ):
            losses.skip_rows("cut off at the end of the file", first + lines.count("\n"), last)
            return lines.removesuffix(last)
        return lines + "\n"

    def _by_arrow(
        self, content: bytes, lines: Ints, numeric: Sequence[int], textual: Sequence[int]
    ) -> tuple[Ints, dict[int, Floats], dict[int, Sequence[str]]] | None:
        spare = range(len(self.columns), self._width)
        as_text = {*textual, *spare, *self._untidy.intersection(numeric)}
        kinds = {str(i): pa.string() if i in as_text else pa.float64() for i in (*numeric, *as_text)}
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(content),
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=len(content) + 1,
                    column_names=[str(i) for i in range(self._width)],
                ),
                pyarrow.csv.ParseOptions(delimiter=self._separator),
                pyarrow.csv.ConvertOptions(
                    column_types=kinds,
                    include_columns=list(kinds),
                    null_values=cells.NO_VALUE,
                    decimal_point="," if self._arrow_mark() == "comma" else ".",
                ),
                memory_pool=pa.system_memory_pool(),
            )
        except (pa.ArrowInvalid, pa.ArrowKeyError):
            return None
        if table.num_rows != len(lines) or not len(lines):  # a cell spans lines
            return None
        texts = {i: table[str(i)].to_pylist() for i in as_text}
        if any(any(texts[i]) for i in spare):
            return None
        numbers = {
            i: np.concatenate([*map(floats, table[str(i)].chunks)]) for i in numeric if i not in as_text
        }
        return lines, numbers, texts

    def _by_rows(
        self, lines: str, first: int, indices: Sequence[int], losses: Losses
    ) -> tuple[Ints, dict[int, Floats], dict[int, Sequence[str]]]:
        reader = csv.reader(io.StringIO(lines), delimiter=self._separator, skipinitialspace=True, strict=True)
        titles = [column.title for column in self.columns]
        known, width = set(titles) - {""}, len(titles)
        rows, places, line = [], [], first
        try:
            for row in reader:
                if not any(row):
                    pass
                elif row[0] in known and len(known.intersection(row)) > len(known) / 2:
                    if [" ".join(cell.split()) for cell in row[:width]] != titles:
                        raise InputError(f"{self.path}, line {line}: the columns change here; split the file")
                    losses.skip_rows("repeating the header", line)
                elif len(row) < self._least_width or any(row[width:]):
                    losses.skip_rows(f"without the header's {width} cells", line, self._separator.join(row))
                else:
                    rows.append(row if len(row) >= width else row + [""] * (width - len(row)))
                    places.append(line)
                line = first + reader.line_num
        except csv.Error:
            raise InputError(f"{self.path}, line {line}: a quoted cell has no proper end; mend it") from None
        by_column = list(zip(*rows, strict=False)) or [()] * width
        return np.array(places, np.int64), {}, {i: by_column[i] for i in indices}

    def _numbers(self, index: int, texts: Sequence[str], lines: Ints, losses: Losses) -> Floats:
        mark = self._marks[index]
        if mark != "comma" or "." not in "".join(texts):
            try:
                plain = [text.replace(",", ".") for text in texts] if mark == "comma" else texts
                return np.array([float(text or "nan") for text in plain])
            except ValueError:
                pass
        mark = self._marks[index] = mark or cells.decimal_mark(texts)
        title = self.columns[index].title
        values: dict[str, float | None] = {}
        for text in dict.fromkeys(texts):
            try:
                values[text] = cells.number(text, mark)
            except cells.AmbiguousNumber:
                raise InputError(
                    f"{self.path}, line {lines[texts.index(text)]}: the comma of {quoted(text)} in "
                    f"{quoted(title)} may mark decimals or thousands; give --decimal comma or --decimal point"
                ) from None
        self._untidy.add(index)
        if None in values.values():
            for text, line in zip(texts, lines.tolist(), strict=True):
                if values[text] is None:
                    losses.blank_cell(title, line, text)
        return np.array([values[text] for text in texts], np.float64)


def _separator(lines: list[str]) -> str:
    """The one that cuts rows into the most numbers and times. A comma comes last: it may be decimal."""
    filled = [line for line in lines if line.strip()]
    some = filled[len(filled) // 2 :][:9]

    def merit(separator: str) -> tuple[int, int]:
        rows = [row for line in some if len(row := line.split(separator)[:200]) > 1]
        return sum(map(cells.is_value, itertools.chain(*rows))), len(rows)

    best = max("\t;|,", key=merit)
    return best if merit(best)[1] or not merit(" ")[0] else " "
