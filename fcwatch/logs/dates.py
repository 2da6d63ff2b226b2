"""Dates and times of day as text, in ISO 8601 and in local forms."""

import math
import re
from collections.abc import Sequence
from datetime import date, datetime

import numpy as np

from fcwatch.arrays import Floats
from fcwatch.logs.cells import tidy
from fcwatch.logs.layout import DateOrder
from fcwatch.zones import LocalClock

DAY = 86_400
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_PART = r"\d{1,4}|[a-z]{3,9}"
_MOMENT = re.compile(
    rf"(?:(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<a>{_PART})(?P<mark>[-/. 年]) ?(?P<b>{_PART})"
    r"[-/., 月]{1,2}(?P<c>\d{1,4})日?(?:$|t|[ ,_-]+))?"
    r"(?:(?P<hour>\d{1,6}):(?P<minute>[0-5]?\d)(?::(?P<second>[0-6]?\d(?:[.,]\d+|:\d{3})?))?)?"
    r" ?(?P<half>[ap])?(?(half)\.?m\.?) ?(?P<zone>z|(?:utc|gmt)?[-+]\d\d(?::?\d\d)?|utc|gmt)?"
)
_COMPACT = re.compile(r"(20\d{6})[ _]?(\d{6})")


class AmbiguousDate(Exception):
    """A date whose order of day, month and year has to be given."""


def proven_order(text: str) -> DateOrder | None:
    """The one order in which a date can be meant, if there is just one.

    >>> [proven_order(text) for text in ("13/01/2026", "01.02.2026", "01/02/2026")]
    ['dmy', 'dmy', None]
    """
    match = _MOMENT.fullmatch(tidy(text).lower())
    if not match or not match["a"]:
        return None
    a, b, c = match["a"], match["b"], match["c"]
    if a.isalpha():
        return "mdy"
    if len(a) == 4:
        return "ymd"
    if b.isalpha():
        return "dmy"
    if len(c) == 4 and int(b) > 12:
        return "mdy"
    return "dmy" if match["mark"] == "." or (len(c) == 4 and int(a) > 12) else None


class DateReader:
    def __init__(self, order: DateOrder | None, zone: str) -> None:
        self.order = order
        self._clock = LocalClock(zone)
        self._days: dict[tuple[str, ...], float] = {}
        self._midnights = 0
        self._time_of_day = 0.0

    def seconds(self, texts: Sequence[str]) -> Floats:
        """Unix time, or seconds since the first midnight where there is no date; NaN where unreadable."""
        values, kinds = [], []
        # Neighbouring rows mostly differ only in their seconds, so what comes before those is parsed once.
        minute, start, kind = None, 0.0, ""
        for text in texts:
            head, _, tail = text.rpartition(":")
            if head == minute and tail.replace(".", "", 1).isdecimal() and (second := float(tail)) < 61:
                values.append(start + second)
            else:
                value, kind, seconds_text = self._parse(text)
                values.append(value)
                minute = head if kind != "zoned" and tail == seconds_text and "," not in tail else None
                start = 0.0 if minute is None else round(value - float(tail))
            kinds.append(kind)
        times, row_kinds = np.array(values), np.array(kinds)
        local, undated = row_kinds == "local", row_kinds == "undated"
        times[local] = self._clock.unix(times[local])
        times[undated] = np.nan if self._days else self._across_midnight(times[undated])
        return times

    def _across_midnight(self, times: Floats) -> Floats:
        if not len(times):
            return times
        midnights = self._midnights + np.cumsum(np.diff(times, prepend=self._time_of_day) < -DAY / 2)
        self._midnights, self._time_of_day = int(midnights[-1]), times[-1]
        return np.asarray(times + DAY * midnights)

    def _parse(self, text: str) -> tuple[float, str, str | None]:
        """The seconds, what they count from, and the text of the seconds field."""
        unreadable = math.nan, "", None
        if len(text) < 16 and (compact := _COMPACT.fullmatch(text)):
            text = "T".join(compact.groups())
        if text[-1:] == "Z" or text[-6:-5] in ("+", "-") or text[8:9] == "T":
            try:
                if (moment := datetime.fromisoformat(text)).tzinfo:
                    return moment.timestamp(), "zoned", None
                if text[8] == "T":
                    return (moment - datetime(1970, 1, 1)).total_seconds(), "local", None
            except ValueError:
                pass
        match = _MOMENT.fullmatch(" ".join(tidy(text[:80]).lower().split()))
        if not match or not (match["a"] or match["hour"]):
            return unreadable
        hour = int(match["hour"] or 0)
        if match["half"]:
            hour = hour % 12 + 12 * (match["half"] == "p")
        second = float((match["second"] or "0").replace(",", ".").replace(":", "."))
        value = hour * 3600 + int(match["minute"] or 0) * 60 + second
        if not match["a"]:
            return value, "undated", match["second"]
        parts = match.group("a", "b", "c")
        if parts not in self._days:
            self._days[parts] = self._day(text, parts)
        value += self._days[parts]
        if hour > 24 or math.isnan(value):
            return unreadable
        if not match["zone"]:
            return value, "local", match["second"]
        digits = re.sub(r"\D", "", match["zone"]).ljust(4, "0")
        offset = int(digits[:2]) * 3600 + int(digits[2:]) * 60
        return value + (offset if "-" in match["zone"] else -offset), "zoned", None

    def _day(self, text: str, parts: tuple[str, ...]) -> float:
        spelt_out = len(parts[0]) == 4 or not "".join(parts).isdigit()
        order = proven_order(text) if spelt_out else self.order or proven_order(text)
        if order is None:
            raise AmbiguousDate(text)
        if not spelt_out:
            self.order = order
        year, month, day = (parts[order.index(letter)] for letter in "ymd")
        try:
            number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
            midnight = date(int(year) + 2000 * (len(year) <= 2), number, int(day))
        except ValueError:
            return math.nan
        return (midnight - date(1970, 1, 1)).days * DAY
