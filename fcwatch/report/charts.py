"""Line charts, scatter plots and bars."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fcwatch.arrays import Floats
from fcwatch.report.axes import Frame, extent, number_axis, time_axis
from fcwatch.report.document import Html, tag
from fcwatch.report.envelope import Envelope
from fcwatch.report.tables import cell_text, figure

WIDE, NARROW = 960, 480  # pixels: a whole page, and one column of `side_by_side`
MOST_POINTS = 1500  # of one group in a scatter plot
GAP = 20  # a step this many times the usual one breaks a line

# Okabe and Ito's colours, which stay distinct with colour blindness.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#333333", "#b8a800")
_SHADES = ("#d55e00", "#e6b800", "#a05cc0", "#009e73", "#56b4e9", "#777777")


@dataclass(frozen=True)
class Line:
    """One column of an envelope."""

    name: str
    envelope: Envelope
    column: int = 0

    @classmethod
    def through(cls, name: str, x: ArrayLike, y: ArrayLike) -> Self:
        """A line from arrays that are already in memory."""
        envelope = Envelope()
        envelope.add(x, y)
        return cls(name, envelope)

    def bounds(self) -> tuple[Floats, Floats]:
        if not len(self.envelope.times):
            return np.empty(0), np.empty(0)
        return self.envelope.low[:, self.column], self.envelope.high[:, self.column]


@dataclass(frozen=True)
class Span:
    """A stretch to shade; `end` may be infinite. Spans with the same label share a colour."""

    start: float
    end: float
    label: str


def line_chart(
    title: str,
    lines: Sequence[Line],
    spans: Sequence[Span] = (),
    *,
    x_label: str | None = None,
    y_label: str = "",
    narrow: bool = False,
) -> Html:
    """Lines over time in seconds or, given `x_label`, over plain numbers."""
    left, right = extent(line.envelope.times for line in lines)
    count = 5 if narrow else 9
    x = time_axis(left, right, count) if x_label is None else number_axis(left, right, x_label, count)
    y = number_axis(*extent((bound for line in lines for bound in line.bounds()), 0.06), y_label, 6)
    frame = Frame(x, y, *((NARROW, 260) if narrow else (WIDE, 180)))

    shades = dict(zip(dict.fromkeys(span.label for span in spans), cycle(_SHADES)))
    marks = [
        frame.band(span.start, span.end, tag("title", span.label), fill=shades[span.label], opacity=0.22)
        for span in spans
        if span.start <= right and span.end >= left
    ]
    marks += [_trace(frame, line, colour) for line, colour in zip(lines, cycle(_COLOURS))]
    keys = _keys(zip((line.name for line in lines), cycle(_COLOURS))) if len(lines) > 1 else []
    keys += _keys((label, f"{shade}55") for label, shade in shades.items())
    return figure(title, frame.svg(title, *marks), keys=keys)


def _trace(frame: Frame, line: Line, colour: str) -> Html:
    """Along the highs and back along the lows, so that a noisy signal is a band and a clean one a line."""
    times, (low, high) = line.envelope.times, line.bounds()
    known = np.flatnonzero(~np.isnan(low))
    usual = np.median(np.diff(times)) if len(times) > 1 else 0.0
    breaks = np.flatnonzero((np.diff(known) > 1) | (np.diff(times[known]) > GAP * usual)) + 1
    path = ""
    for piece in np.split(known, breaks) if len(known) else ():
        x = frame.across(np.concatenate([times[piece], times[piece][::-1]]))
        y = frame.up(np.concatenate([high[piece], low[piece][::-1]]))
        path += "M" + " ".join(f"{a:g},{b:g}" for a, b in zip(x.tolist(), y.tolist(), strict=True)) + "Z"
    style = f"stroke:{colour};stroke-width:1.2;stroke-linejoin:round;stroke-linecap:round;fill:{colour}88"
    return tag("path", tag("title", line.name), d=path, style=style)


def scatter(
    title: str, groups: Mapping[str, tuple[ArrayLike, ArrayLike]], *, x_label: str = "", y_label: str = ""
) -> Html:
    """Each group's (x, y) in a colour of its own. Of a large group, an even sample is drawn."""
    drawn, names = [], []
    for name, group in groups.items():
        points = np.asarray(group, dtype=np.float64)
        points = points[:, np.isfinite(points).all(axis=0)]
        stride = max(1, math.ceil(points.shape[1] / MOST_POINTS))
        drawn.append(points[:, ::stride])
        names.append(name if stride == 1 else f"{name} (1 in {stride})")
    x = number_axis(*extent((points[0] for points in drawn), 0.04), x_label, 6)
    y = number_axis(*extent((points[1] for points in drawn), 0.04), y_label, 7)
    frame = Frame(x, y, NARROW, 360)
    marks = []
    for points, colour in zip(drawn, cycle(_COLOURS)):
        pixels = zip(frame.across(points[0]).tolist(), frame.up(points[1]).tolist(), strict=True)
        dots = "".join(f"M{a:g},{b:g}h0" for a, b in pixels)
        marks.append(tag("path", d=dots, stroke=colour, stroke_width=4, stroke_linecap="round", opacity=0.7))
    return figure(title, frame.svg(title, *marks), keys=_keys(zip(names, cycle(_COLOURS))))


def bar_chart(title: str, values: Mapping[str, float], unit: str = "") -> Html:
    """Level bars from zero, in the order given, each with its value."""
    low, high = extent([[0.0], list(values.values())])
    rows = []
    for name, value in values.items():
        length = value if math.isfinite(value) else 0.0
        start, width = (min(length, 0) - low) / (high - low), abs(length) / (high - low)
        bar = tag("i", style=f"margin-left:{start:.1%};width:{width:.1%}")
        number = tag("td", cell_text(value), f" {unit}".rstrip(), class_="number")
        rows.append(tag("tr", tag("td", name), number, tag("td", bar)))
    return figure(title, tag("table", *rows, class_="bars"))


def _keys(colours: Iterable[tuple[str, str]]) -> list[Html]:
    return [tag("span", tag("i", style=f"background:{c}"), name, class_="key") for name, c in colours]
