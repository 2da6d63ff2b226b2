"""`fcwatch ack`, `reset`, `shelve` and `forget`: one request to a unit's agent, and its answer."""

import asyncio
import getpass
from collections.abc import Callable
from typing import Any

import click

from agent.console.request import ANSWER_TIMEOUT, ask
from fcwatch.broker import Broker, broker_options
from fcwatch.errors import InputError, OperationError
from fcwatch.messages import OperatorRequest
from fcwatch.text import duration_seconds, harmless


def _login() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return None


def _for_unit(command: Callable[..., None]) -> Callable[..., None]:
    unit = click.argument("unit", metavar="PLANT/UNIT")
    operator = click.option(
        "--operator", metavar="NAME", default=_login, help="Recorded in the journal.  [default: your login]"
    )
    timeout = click.option(
        "--timeout",
        type=click.FloatRange(0, 3600, min_open=True),
        metavar="SECONDS",
        default=ANSWER_TIMEOUT,
        help=f"How long to wait for the agent's answer.  [default: {ANSWER_TIMEOUT:g}]",
    )
    return unit(operator(timeout(broker_options(command))))


_alarm = click.argument("alarm", required=False)
_occurrence = click.option(
    "--occurrence", metavar="ID", help="Refuse if the alarm is now a later occurrence."
)


def _send(done: str, *, broker: Broker, unit: str, timeout: float, **fields: Any) -> None:
    # An unset shell variable must not widen a request to the whole unit.
    for name in ("alarm", "occurrence"):
        if fields.get(name) == "":
            raise InputError(f"the {name} is empty; name it, or leave it out")
    request = OperatorRequest(**fields)
    reply = asyncio.run(ask(broker, unit, request, timeout))
    subject = f"{unit} {request.alarm or ''}".rstrip()
    if not reply.accepted:
        raise OperationError(harmless(f"{subject}: refused: {reply.reason}"))
    click.echo(harmless(f"{subject}: {reply.reason or done}"))


@click.command()
@_for_unit
@_alarm
@_occurrence
def ack(**options: Any) -> None:
    """Acknowledge ALARM, or all of a unit's alarms."""
    _send("acknowledged", request="acknowledge", **options)


@click.command()
@_for_unit
@_alarm
@_occurrence
def reset(**options: Any) -> None:
    """Reset ALARM, or all of a unit's latched alarms. The agent refuses while the condition lasts."""
    _send("reset", request="reset", **options)


@click.command()
@_for_unit
@_alarm
@_occurrence
@click.option("--for", "duration", metavar="TIME", help="Such as 90s, 30m, 8h or 2d.  [default: 1h]")
@click.option("--cancel", is_flag=True, help="Unshelve now.")
def shelve(duration: str | None, cancel: bool, **options: Any) -> None:
    """Silence ALARM, or a whole unit, for a time. A shutdown alarm cannot be shelved."""
    if cancel and duration is not None:
        raise InputError("--for and --cancel contradict each other; give one")
    if cancel:
        _send("unshelved", request="unshelve", **options)
        return
    duration = "1h" if duration is None else duration
    if not (seconds := duration_seconds(duration)):
        raise InputError(f"--for {duration!r}: give a time with its unit, such as 90s, 30m, 8h or 2d")
    _send(f"shelved for {duration}", request="shelve", seconds=seconds, **options)


@click.command()
@_for_unit
def forget(**options: Any) -> None:
    """Retire a unit: close its alarms and delete its retained topics. Its history stays."""
    _send("forgotten", request="forget", **options)
