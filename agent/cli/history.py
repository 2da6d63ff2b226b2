"""`fcwatch history`."""

import csv
import io
import sqlite3
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

import click
import msgspec

from agent.cli.launch import config_argument, state_dir_option
from agent.incidents import FOLDER_NAME, file_name
from agent.journal import FILE_NAME, Entry, Forgotten, key_of, read_history
from agent.setup import Launch
from fcwatch.errors import InputError, OperationError
from fcwatch.files import refuse_overwrite, replacing
from fcwatch.messages import Alarm, Command
from fcwatch.text import action_text, command_text, duration_seconds, evidence_text, harmless, time_text

_COLUMNS = (
    *("recorded", "plant", "unit", "alarm", "change", "state", "severity", "time", "source"),
    *("operator", "action", "evidence", "command", "occurrence", "id", "incident"),
)


@click.command()
@config_argument
@state_dir_option
@click.option("--unit", metavar="PLANT/UNIT", help="Only this unit.")
@click.option("--alarm", metavar="NAME", help="Only this alarm.")
@click.option(
    "--since", metavar="WHEN", help="Such as 12h, 7d or 2026-03-01T08:00 (UTC unless it has a zone)."
)
@click.option("--json", "as_json", is_flag=True, help="One alarm message a line, as it was published.")
@click.option("--out", type=click.Path(path_type=Path), metavar="FILE.csv", help="Export to a spreadsheet.")
def history(
    config: Path | None,
    state_dir: Path | None,
    unit: str | None,
    alarm: str | None,
    since: str | None,
    as_json: bool,
    out: Path | None,
) -> None:
    """List or export the alarm journal, oldest first. It works beside a running agent."""
    if as_json and out:
        raise InputError("--json prints and --out writes CSV; give one")
    folder = Launch(config, state_dir=state_dir).find_state_dir()
    path = folder / FILE_NAME
    if not path.is_file():
        raise InputError(f"{folder}: no journal here; give the agent's config or its --state-dir")
    entries = (
        entry
        for entry in read_history(path, _moment(since) if since else 0)
        if unit in (None, key_of(entry.message)) and alarm in (None, getattr(entry.message, "alarm", None))
    )
    try:
        if as_json:
            for entry in entries:
                if isinstance(entry.message, Alarm):
                    click.echo(msgspec.json.encode(entry.message))
        elif out:
            refuse_overwrite(out, path, config)
            _export(_rows(entries, folder), out)
        else:
            _list(_rows(entries, folder))
    except (sqlite3.Error, msgspec.DecodeError) as error:
        raise OperationError(f"{path}: cannot be read ({error})") from None


def _moment(text: str) -> float:
    if (ago := duration_seconds(text)) is not None:
        return time.time() - ago
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"--since {text!r}: give a time such as 12h, 7d or 2026-03-01T08:00") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _rows(entries: Iterable[Entry], folder: Path) -> Iterator[dict[str, str]]:
    for _, recorded, message in entries:
        row = dict.fromkeys(_COLUMNS, "")
        row.update(recorded=time_text(recorded), plant=message.plant, unit=message.unit)
        if isinstance(message, Forgotten):
            yield row | {"change": "forgotten", "operator": message.operator or ""}
            continue
        row.update(alarm=message.alarm, occurrence=message.occurrence, id=message.id)
        row["action"] = action_text(message.action)
        if isinstance(message, Command):
            yield row | {"change": "issued", "command": row["action"]}
            continue
        incident = folder / FOLDER_NAME / file_name(message)
        yield row | {
            "change": message.change,
            "state": message.state,
            "severity": message.severity,
            "time": time_text(message.time),
            "source": message.source,
            "operator": message.operator or "",
            "evidence": "; ".join(map(evidence_text, message.evidence)),
            "command": command_text(message.command) if message.command else "",
            "incident": str(incident) if message.change == "raised" and incident.exists() else "",
        }


def _list(rows: Iterable[dict[str, str]]) -> None:
    count = 0
    for row in rows:
        change = row["command"] if row["change"] == "command" else row["change"]
        words = [row["recorded"], f"{row['plant']}/{row['unit']}", row["alarm"], change]
        if row["change"] == "issued":
            words.append(row["action"])
        if row["operator"]:
            words.append(f"by {row['operator']}")
        if row["state"]:
            words.append(f"[{row['state']}]")
        click.echo(harmless("  ".join(filter(None, (*words, row["incident"])))))
        count += 1
    if not count:
        click.echo("No changes.", err=True)


def _export(rows: Iterable[dict[str, str]], out: Path) -> None:
    with replacing(out) as file:
        text = io.TextIOWrapper(file, "utf-8-sig", newline="")  # the mark makes Excel read °C rightly
        writer = csv.writer(text)
        writer.writerow(_COLUMNS)
        writer.writerows([_as_text(row[column]) for column in _COLUMNS] for row in rows)
        text.detach()


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    cell = harmless(cell)
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
