"""What a reproduction found, and its forms for the terminal and for a page."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Literal

import msgspec
import numpy as np

from fcwatch.arrays import Labels
from fcwatch.report import Html, confusion_matrix, heading, paragraph, table
from fcwatch.text import harmless

Column = Literal["paper_protocol", "separate_runs"]


class Spread(msgspec.Struct, frozen=True):
    mean: float
    deviation: float | None  # the sample standard deviation; None for a single seed
    values: list[float]  # one for each seed


class Result(msgspec.Struct, frozen=True):
    scores: dict[str, Spread]
    confusion: dict[str, dict[str, int]]  # test rows of all seeds: by label, then by diagnosis


class Row(msgspec.Struct, frozen=True):
    table: str
    method: str
    published: dict[str, float] | None
    paper_protocol: Result | None
    separate_runs: Result | None
    missing: str | None = None  # why the method was not run


class Reproduction(msgspec.Struct, frozen=True, kw_only=True):
    schema: int = 1
    paper: str
    data: str
    quick: bool
    seeds: list[int]
    measures: dict[str, str]  # each score's key and its heading
    rows: list[Row]
    readings: list[str]  # of what the paper leaves open
    contributions: list[Spread] | None = None  # of the principal components, in %


def spread(values: list[float]) -> Spread:
    return Spread(float(np.mean(values)), float(np.std(values, ddof=1)) if len(values) > 1 else None, values)


class Tally:
    """Gathers one method's scores, seed after seed."""

    def __init__(self) -> None:
        self.missing: str | None = None
        self._scores: dict[Column, list[Mapping[str, float]]] = defaultdict(list)
        self._pairs: dict[Column, Counter[tuple[str, str]]] = defaultdict(Counter)

    def add(self, column: Column, scores: Mapping[str, float], truth: Labels, diagnoses: Labels) -> None:
        self._scores[column].append(scores)
        self._pairs[column].update(zip(truth.tolist(), diagnoses.tolist(), strict=True))

    def row(self, title: str, method: str, published: dict[str, float] | None) -> Row:
        results = self._result("paper_protocol"), self._result("separate_runs")
        return Row(title, method, published, *results, self.missing)

    def _result(self, column: Column) -> Result | None:
        if not (seeds := self._scores[column]):
            return None
        confusion: dict[str, dict[str, int]] = {}
        for (label, diagnosis), count in sorted(self._pairs[column].items()):
            confusion.setdefault(label, {})[diagnosis] = count
        return Result({key: spread([float(scores[key]) for scores in seeds]) for key in seeds[0]}, confusion)


def as_text(found: Reproduction) -> str:
    lines = [_summary(found)]
    for title, header, body in _tables(found):
        widths = [
            max(len(cells[i]) for cells in [header, *body] if len(cells) > 2) for i in range(len(header))
        ]
        lines += ["", title]
        lines += ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in [header, *body]]
    if found.contributions:
        lines += ["", "Principal components, % of variance: " + ", ".join(map(_cell, found.contributions))]
    lines += ["", "Readings of what the paper leaves open", *(f"- {reading}" for reading in found.readings)]
    return "\n".join(map(harmless, lines))


def as_blocks(found: Reproduction) -> list[Html]:
    tables = [
        table(header, [cells + [""] * (len(header) - len(cells)) for cells in body], title)
        for title, header, body in _tables(found)
    ]
    readings = [heading("Readings of what the paper leaves open"), *map(paragraph, found.readings)]
    return [paragraph(_summary(found)), *tables, *readings]


def confusion_figure(result: Result, title: str) -> Html:
    classes = list(result.confusion)
    others = sorted({diagnosis for row in result.confusion.values() for diagnosis in row} - set(classes))
    counts = [[row.get(diagnosis, 0) for diagnosis in classes + others] for row in result.confusion.values()]
    return confusion_matrix(classes, counts, title, diagnoses=classes + others)


def _summary(found: Reproduction) -> str:
    seeds = ", ".join(map(str, found.seeds))
    scope = f"Mean ± standard deviation over seeds {seeds}." if len(found.seeds) > 1 else f"Seed {seeds}."
    caution = " Quick run: the work is cut short, so these are not the full figures." if found.quick else ""
    return f"Data: {found.data}. {scope}{caution}"


def _tables(found: Reproduction) -> Iterator[tuple[str, list[str], list[list[str]]]]:
    for title, rows in groupby(found.rows, lambda row: row.table):
        body = [line for row in rows for line in _lines(row, list(found.measures))]
        yield title, ["Method", "Result", *found.measures.values()], body


def _lines(row: Row, keys: list[str]) -> list[list[str]]:
    results: dict[str, Mapping[str, float | Spread] | None] = {
        "published": row.published,
        "paper's protocol": row.paper_protocol.scores if row.paper_protocol else None,
        "separate runs": row.separate_runs.scores if row.separate_runs else None,
    }
    lines = [
        ["", name, *(_cell(scores.get(key)) for key in keys)] for name, scores in results.items() if scores
    ]
    if row.missing:
        lines.append(["", f"not run: {row.missing}"])
    if lines:
        lines[0][0] = row.method
    return lines


def _cell(score: float | Spread | None) -> str:
    if not isinstance(score, Spread):
        return "" if score is None else f"{score:g}"
    digits = 2 if 0 < score.mean < 1 else 1
    return f"{score.mean:.{digits}f}" + (
        "" if score.deviation is None else f" ± {score.deviation:.{digits}f}"
    )
