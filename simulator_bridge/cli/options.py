"""How the bridge's commands read their options."""

import math
import re
import secrets
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, TypeVar

import click

from fcwatch.profile_file import TOPIC_LEVEL
from simulator_bridge.scenario import Fault, Stop

LATEST = 1e11  # s; no run or date goes beyond this, and milliseconds since 1970 do

T = TypeVar("T")


class Parsed(click.ParamType):  # type: ignore[type-arg]
    """An option read by a function, which raises ValueError for text that is not of the form `expected`."""

    def __init__(self, name: str, parse: Callable[[str], object], expected: str) -> None:
        self.name, self._parse, self._expected = name, parse, expected

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> object:
        try:
            return self._parse(str(value))
        except ValueError:
            self.fail(f"{value!r} is not {self._expected}", param, ctx)


def _amount(text: str) -> float:
    if not 0 <= float(text) <= LATEST:
        raise ValueError(text)
    return float(text)


def _positive(text: str) -> float:
    if _amount(text) < 1e-3:
        raise ValueError(text)
    return float(text)


def _fault(text: str) -> Fault:
    if not (match := re.fullmatch(r"(\w+)@([^:]+)(?::([^:]*)(?::([^:]+))?)?", text)):
        raise ValueError(text)
    name, onset, size, ramp = match.groups()
    return Fault(name, _amount(onset), _amount(size) if size else None, _amount(ramp or "0"))


def _stop(text: str) -> Stop:
    at, duration = text.split(":")
    return Stop(_amount(at), _positive(duration))


def _load(text: str) -> dict[str, object]:
    if text in ("random", "standard"):
        return {"load": text}
    low, _, high = text.partition(":")
    return {"load_range": (_amount(low), _amount(high or low))}


def _moment(text: str) -> float:
    if text == "now":
        return datetime.now(UTC).timestamp()
    try:
        return _amount(text)
    except ValueError:
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _unit(text: str) -> str:
    if not TOPIC_LEVEL.fullmatch(text):
        raise ValueError(text)
    return text


AMOUNT = Parsed("number", _amount, "a number of 0 or more")
POSITIVE = Parsed("number", _positive, "a number of 0.001 or more")
FAULT = Parsed("fault", _fault, "NAME@SECONDS[:SIZE[:RAMP]], such as flooding@30:0.2")
STOP = Parsed("stop", _stop, "SECONDS:DURATION, such as 60:30")
LOAD = Parsed("load", _load, "random, standard, a current such as 191, or a range such as 100:300")
MOMENT = Parsed("time", _moment, "now, Unix seconds, or an ISO 8601 time such as 2026-03-01T08:00:00Z")
SPEED = Parsed(
    "speed", lambda text: math.inf if text == "max" else _positive(text), "max or a number above 0"
)
UNIT = Parsed("name", _unit, "a unit's name: up to 64 letters, digits, '_', '.' or '-'")


def publishing_options(unit_stem: str) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Add --unit, --speed and --patience. The default unit is a new one, never a real plant's."""
    unit = click.option(
        "--unit",
        type=UNIT,
        default=lambda: f"{unit_stem}-{secrets.token_hex(2)}",
        help=f"The unit in the topic.  [default: {unit_stem}-XXXX]",
    )
    speed = click.option(
        "--speed", type=SPEED, default="1", metavar="X|max", help="Times real time.  [default: 1]"
    )
    patience = click.option(
        "--patience",
        type=POSITIVE,
        default=30,
        metavar="SECONDS",
        help="How long to wait for a silent agent or a lost broker.  [default: 30]",
    )
    return lambda command: unit(speed(patience(command)))
