"""What every decoder gives, and the limits and forms that they share."""

import json
import math
import re
from datetime import datetime, tzinfo
from typing import Any

import msgspec

from fcwatch.messages import Source

MAX_PAYLOAD_BYTES = 2**20
MAX_SAMPLES = 10_000
LATEST_TIME = 1e11  # s; as seconds it is the year 5138, as milliseconds 1973

Row = tuple[float, ...]
"""The time, then each signal in the profile's order; NaN where missing."""
Samples = tuple[list[Row], Source, str | None, bool, bool]
"""rows, source, run, timed, end. Rows are not `timed` if a time is that of arrival, or a value is held."""

_NOT_FINITE = re.compile(rb"(?<=[:\s])-?(?:nan|inf)(?=\s*[,}])")  # as C's printf writes them
_decode = msgspec.json.Decoder().decode


class Rejected(Exception):
    """A payload of which nothing can be used. The reason holds none of the sender's text."""


def check_size(payload: bytes) -> None:
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise Rejected("the payload is over 1 MiB")


def parse(payload: bytes) -> Any:
    """JSON, and the NaN and Infinity that senders write for a failed sensor."""
    try:
        try:
            return _decode(payload)
        except msgspec.DecodeError:
            return json.loads(_NOT_FINITE.sub(b"NaN", payload), parse_int=float)
    except ValueError:
        raise Rejected("the payload is not JSON") from None
    except RecursionError:
        raise Rejected("the payload is nested too deeply") from None


def finite(value: Any) -> float:
    """A JSON number as a float; NaN for anything else."""
    return float(value) if type(value) in (float, int) and -1e308 < value < 1e308 else math.nan


def text_time(text: str, zone: tzinfo, now: float) -> float:
    """ISO 8601 as Unix seconds. Of a local time that occurs twice, the one nearer to `now` is meant."""
    try:
        moment = datetime.fromisoformat(text)
        if moment.tzinfo:
            return moment.timestamp()
        first, second = (moment.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    except (ValueError, OverflowError):
        raise Rejected("the time is neither a number nor ISO 8601") from None
    return second if abs(second - now) < min(abs(first - now), 1800) else first
