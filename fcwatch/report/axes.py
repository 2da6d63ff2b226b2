"""A chart's frame: round ticks, and the mapping from data to pixels."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from numpy.typing import ArrayLike

from fcwatch.arrays import Floats
from fcwatch.report.document import Html, tag
from fcwatch.text import is_date

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_CLOCK_STEPS = (
    *(1, 2, 5, 10, 15, 30),
    *(n * _MINUTE for n in (1, 2, 5, 10, 15, 30)),
    *(n * _HOUR for n in (1, 2, 3, 6, 12)),
)
_LEFT, _RIGHT, _TOP, _BOTTOM = 72, 30, 6, 38  # margins, in pixels


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    label: str
    ticks: dict[float, str]


def extent(arrays: Iterable[ArrayLike], margin: float = 0.0) -> tuple[float, float]:
    """The range of the finite values, never empty, and widened by `margin` of itself at each end."""
    values = np.concatenate([np.empty(0), *(np.ravel(array) for array in arrays)])
    values = np.clip(values[np.isfinite(values)], -1e300, 1e300)
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
    if high - low <= max(1e-12 * abs(high), 1e-300):
        half = 1.0 if is_date(high) else max(0.05 * abs(high), 0.5)
        return low - half, high + half
    return low - margin * (high - low), high + margin * (high - low)


def number_axis(low: float, high: float, label: str, count: int) -> Axis:
    step = _round_step((high - low) / count)
    decimals = max(0, -math.floor(math.log10(step)))
    plain = decimals <= 6 and max(-low, high) < 1e8
    ticks = {
        tick: f"{tick:,.{decimals}f}" if plain else f"{tick:.4g}" for tick in _multiples(low, high, step)
    }
    return Axis(low, high, label, ticks)


def time_axis(low: float, high: float, count: int) -> Axis:
    """Dates for Unix times; otherwise the time elapsed, in a unit that suits the span."""
    if not (is_date(low) and is_date(high)):
        unit, name = (_HOUR, "h") if high - low > 5 * _HOUR else (1, "s")
        axis = number_axis(low / unit, high / unit, f"time ({name})", count)
        return Axis(low, high, axis.label, {tick * unit: text for tick, text in axis.ticks.items()})
    least = (high - low) / count
    step = next((s for s in _CLOCK_STEPS if s >= least), _DAY * max(1, _round_step(least / _DAY)))
    if step >= _DAY:
        pattern = "%Y-%m-%d"
    else:
        pattern = "%H:%M:%S" if step < _MINUTE else "%H:%M" if high - low < _DAY else "%b %d %H:%M"
    ticks = {tick: f"{datetime.fromtimestamp(tick, UTC):{pattern}}" for tick in _multiples(low, high, step)}
    return Axis(low, high, f"UTC, from {datetime.fromtimestamp(low, UTC):%Y-%m-%d}", ticks)


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next((factor * power for factor in (1, 2, 5) if factor * power >= least), 10 * power)


def _multiples(low: float, high: float, step: float) -> list[float]:
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


@dataclass(frozen=True)
class Frame:
    x: Axis
    y: Axis
    width: int
    height: int

    def across(self, x: ArrayLike) -> Floats:
        return self._scale(x, self.x, _LEFT, self.width - _RIGHT)

    def up(self, y: ArrayLike) -> Floats:
        return self._scale(y, self.y, self.height - _BOTTOM, _TOP)

    def band(self, start: float, end: float, *content: Html, **attributes: object) -> Html:
        """A rectangle of the frame's full height, wide enough to see."""
        left, right = self.across([start, end])
        width, height = max(right - left, 2), self.height - _TOP - _BOTTOM
        return tag("rect", *content, x=left, y=_TOP, width=f"{width:.1f}", height=height, **attributes)

    def svg(self, title: str, *marks: Html) -> Html:
        right, bottom = self.width - _RIGHT, self.height - _BOTTOM
        grid, texts = "", []
        for tick, text in self.x.ticks.items():
            grid += f"M{self.across(tick)} {_TOP}V{bottom}"
            texts.append(tag("text", text, x=self.across(tick), y=bottom + 16, text_anchor="middle"))
        for tick, text in self.y.ticks.items():
            grid += f"M{_LEFT} {self.up(tick)}H{right}"
            texts.append(tag("text", text, x=_LEFT - 6, y=self.up(tick), dy=4, text_anchor="end"))
        turned = f"translate(11 {(_TOP + bottom) / 2}) rotate(-90)"
        return tag(
            "svg",
            tag("path", d=grid, class_="grid"),
            *marks,
            self.band(self.x.low, self.x.high, class_="border"),
            *texts,
            tag("text", self.x.label, x=(_LEFT + right) / 2, y=self.height - 5, text_anchor="middle"),
            tag("text", self.y.label, transform=turned, text_anchor="middle"),
            viewBox=f"0 0 {self.width} {self.height}",
            # On a phone a wide chart scrolls, where its text would shrink past reading.
            style=f"min-width:{0.72 * self.width:.0f}px;max-width:{self.width + 40}px",
            role="img",
            aria_label=title,
        )

    @staticmethod
    def _scale(values: ArrayLike, axis: Axis, start: int, end: int) -> Floats:
        return np.round(
            np.interp(np.asarray(values, dtype=np.float64), [axis.low, axis.high], [start, end]), 1
        )
