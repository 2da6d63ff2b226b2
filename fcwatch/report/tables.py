"""Tables of text and numbers."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from fcwatch.report.document import Html, tag
from fcwatch.text import number_text


def cell_text(value: object) -> object:
    """A number as people read it, a dash for what is missing, and anything else as it is."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if isinstance(value, Real):
        return "–" if math.isnan(value) else number_text(float(value))
    return "–" if value is None else value


def figure(title: str, *content: Html, keys: Sequence[Html] = ()) -> Html:
    return tag("figure", tag("figcaption", title, *keys) if title or keys else "", *content)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> Html:
    """Columns of numbers are set to the right."""
    rows = list(rows)
    kinds = [
        "number" if any(isinstance(row[column], Real) for row in rows) else None
        for column in range(len(header))
    ]

    def line(name: str, cells: Sequence[object]) -> Html:
        return tag("tr", *(tag(name, cell_text(c), class_=k) for c, k in zip(cells, kinds, strict=True)))

    body = tag("tbody", *(line("td", row) for row in rows))
    return figure(title, tag("table", tag("thead", line("th", header)), body))


def facts(values: Mapping[str, object]) -> Html:
    """Names, each beside its value."""
    return tag("dl", *(Html(tag("dt", name) + tag("dd", cell_text(v))) for name, v in values.items()))


def confusion_matrix(
    classes: Sequence[str], counts: ArrayLike, title: str = "", *, diagnoses: Sequence[str] | None = None
) -> Html:
    """A row for each true class and a column for each diagnosis; these are the classes unless given."""
    diagnoses = classes if diagnoses is None else diagnoses
    rows = []
    for truth, row in zip(classes, np.asarray(counts, dtype=np.int64).tolist(), strict=True):
        cells = (_share(count, sum(row), name == truth) for name, count in zip(diagnoses, row, strict=True))
        rows.append(tag("tr", tag("th", truth), *cells))
    head = tag("tr", tag("th", "true ↓  diagnosed →"), *(tag("th", name) for name in diagnoses))
    return figure(title, tag("table", tag("thead", head), tag("tbody", *rows), class_="confusion"))


def _share(count: int, total: int, right: bool) -> Html:
    if not count:
        return tag("td", "0", style="background:#f4f5f7;color:#8a939c")
    share = count / total
    # The square root keeps a rare mistake visible.
    colour = f"rgba({'0,114,178' if right else '213,94,0'},{0.08 + 0.5 * math.sqrt(share):.2f})"
    return tag("td", f"{count:,}", tag("small", f"{share:.1%}"), style=f"background:{colour}")
