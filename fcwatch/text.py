"""Alarms, times and numbers as people read them, in a terminal or a report."""

import re
from datetime import UTC, datetime

import click

from fcwatch.messages import Action, Alarm, CommandOutcome, Evidence

_COLOURS = {"critical": "bright_red", "major": "red", "minor": "yellow", "warning": "cyan"}
_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_STATES = {
    "normal": "cleared",
    "unacknowledged": "ACTIVE",
    "acknowledged": "active, acknowledged",
    "returned": "cleared, not yet acknowledged",
    "latched": "LATCHED until reset",
    "shelved": "shelved",
}


def harmless(text: str) -> str:
    r"""Text that cannot move the cursor, start a line or turn the writing direction.

    >>> print(harmless("a\x1b[2J\n°C"))
    a\x1b[2J\n°C
    """
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def is_date(seconds: float) -> bool:
    """Whether a time reads as a Unix time (1973 to 5138), and not as time elapsed."""
    return 1e8 <= seconds < 1e11


def time_text(seconds: float) -> str:
    """
    >>> time_text(1772352031.0), time_text(4520.5)
    ('2026-03-01 08:00:31Z', '4520.5 s')
    """
    if is_date(seconds):
        return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S}Z"
    return f"{seconds:.1f} s"


def duration_seconds(text: str) -> float | None:
    """
    >>> duration_seconds("1.5h"), duration_seconds("30 min"), duration_seconds("30")
    (5400.0, 1800.0, None)
    """
    match = re.fullmatch(rf"(\d{{1,9}}(?:\.\d+)?) ?({'|'.join(_SECONDS)})", text)
    return float(match[1]) * _SECONDS[match[2]] if match else None


def number_text(value: float) -> str:
    """
    >>> number_text(688.123), number_text(201325.4), number_text(0.000123456)
    ('688.1', '201,325', '0.0001235')
    """
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def evidence_text(evidence: Evidence) -> str:
    parts = [] if evidence.value is None else [f"{number_text(evidence.value)} {evidence.unit}".rstrip()]
    if evidence.expected is not None:
        parts.append(f"expected {number_text(evidence.expected)}")
    if evidence.problem:
        parts.append(evidence.problem.replace("_", " "))
    return f"{evidence.signal}: {', '.join(parts) or 'no reading'}"


def action_text(action: Action) -> str:
    return f"{action.type}: {action.text}"


def command_text(command: CommandOutcome) -> str:
    return f"command {command.state}" + (f": {command.reason}" if command.reason else "")


def _subject(alarm: Alarm) -> str:
    return f"{time_text(alarm.time)}  {alarm.plant}/{alarm.unit}  {alarm.alarm}"


def command_line(alarm: Alarm, command: CommandOutcome) -> str:
    """What became of the command of an alarm that the reader has already seen."""
    flow = "" if command.water_flow is None else f"  ({number_text(command.water_flow)} mL/min)"
    return harmless(f"{_subject(alarm)}  {command_text(command)}{flow}")


def alarm_text(alarm: Alarm) -> str:
    """A headline and, while the alarm calls for action, what to do and why.

    It is styled: print it with `click.echo`, which leaves the colours out of a pipe.
    """
    change = "retired" if alarm.change == "retired" else _STATES[alarm.state]
    if alarm.shelved_until is not None:
        change += f" until {time_text(alarm.shelved_until)}"
    notes: list[str] = [alarm.severity]
    if alarm.active:
        notes.append(f"confidence {alarm.confidence:.0%}")
    if alarm.source != "live":
        notes.append(alarm.source)
    if alarm.operator:
        notes.append(f"{alarm.change} by {alarm.operator}")
    headline = harmless(f"{_subject(alarm)}  {change}  ({', '.join(notes)})")
    if alarm.state in ("normal", "returned", "shelved"):
        return headline
    details = [action_text(alarm.action), *map(evidence_text, alarm.evidence)]
    if alarm.command:
        details.append(command_text(alarm.command))
    styled = click.style(headline, fg=_COLOURS[alarm.severity], bold=alarm.state != "acknowledged")
    return "\n    ".join([styled, *map(harmless, details)])
