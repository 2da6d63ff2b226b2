"""`fcwatch init`: a first profile from a log."""

import itertools
import logging
from pathlib import Path

import click

from fcwatch import units
from fcwatch.errors import InputError
from fcwatch.files import refuse_overwrite, replacing
from fcwatch.logs.losses import quoted
from fcwatch.logs.options import LogOptions, log_options
from fcwatch.profile import BUILT_IN, Profile
from fcwatch.profile_file import MAX_SIGNALS, TO_FILL, load_profile, plant_name_problem
from fcwatch.spelling import suggestion
from trainer.screening.draft import by_reason, extending_profile, own_profile
from trainer.screening.survey import Survey, find_named, survey
from trainer.screening.tags import propose, unit_of

log = logging.getLogger(__name__)

_TITLES_LISTED = 6


@click.command()
@click.argument("log_path", metavar="LOG", type=click.Path(path_type=Path))
@click.option("--name", required=True, metavar="PLANT", help="The plant's name in topics.")
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The profile to write.")
@click.option("--label", metavar="COLUMN", help="The column that holds each row's state.")
@click.option("--input", "inputs", multiple=True, metavar="COLUMN", help="Set by the operator or controller.")
@click.option("--ignore", "ignored", multiple=True, metavar="COLUMN", help="Leave this column out.")
@click.option("--extends", type=click.Choice(BUILT_IN), help="Map the columns onto a built-in profile.")
@click.option("--map", "pairs", multiple=True, metavar="SIGNAL=COLUMN", help="With --extends: one match.")
@log_options
def init(
    log_path: Path,
    name: str,
    out: Path,
    label: str | None,
    inputs: tuple[str, ...],
    ignored: tuple[str, ...],
    extends: str | None,
    pairs: tuple[str, ...],
    options: LogOptions,
) -> None:
    """Write a plant profile from a log: its time, period, signals and units."""
    if problem := plant_name_problem(name):
        raise InputError(f"--name: {problem}")
    if (extends and inputs) or (pairs and not extends):
        raise InputError(
            "--map goes with --extends, and --input without it: a built-in profile has its inputs"
        )
    refuse_overwrite(out, log_path)
    found = survey(log_path, options, label, inputs, ignored)
    text, outcome = _extend(name, found, load_profile(extends), pairs) if extends else _describe(name, found)
    _keep_earlier(out, text.encode())
    with replacing(out) as file:
        file.write(text.encode())
    log.info(
        "%s: %s rows over %s, one every %g s", log_path, f"{found.rows:,}", _span(found.seconds), found.period
    )
    if found.time_unit_assumed:
        log.info("The time states no unit, and was read as seconds; if it is not, give --time-unit.")
    log.info("Wrote %s: %s", out, outcome)


def _describe(name: str, found: Survey) -> tuple[str, str]:
    for reason, titles in by_reason(found, found.set_aside).items():
        more = f" and {len(titles) - _TITLES_LISTED} more" if len(titles) > _TITLES_LISTED else ""
        log.info("Set aside, %s: %s%s", reason, ", ".join(titles[:_TITLES_LISTED]), more)
    if not set(found.sensors) - set(found.inputs):
        raise InputError(f"{found.path}: no column is left to watch; give a log in which sensors vary")
    if len(found.sensors) > MAX_SIGNALS:
        raise InputError(f"{found.path}: {len(found.sensors):,} signals; export at most {MAX_SIGNALS:,}")
    return own_profile(name, found), f"{len(found.sensors)} of {len(found.columns)} columns kept as signals."


def _extend(name: str, found: Survey, base: Profile, pairs: tuple[str, ...]) -> tuple[str, str]:
    given = {}
    for signal, _, title in (pair.partition("=") for pair in pairs):
        if signal not in base.signals or not title:
            mend = suggestion(signal, base.signals) if title else "; write SIGNAL=COLUMN"
            raise InputError(f"--map {signal!r}: not a signal of {base.name} with its column{mend}")
        given[signal] = find_named(found, found.finder, title)
    proposed = propose(found, base, given)
    matched = {signal: found.columns[places[0]] for signal, places in proposed.items() if len(places) == 1}
    for signal, column in matched.items():
        try:
            units.conversion(unit_of(column) or base.signals[signal].unit, base.signals[signal].unit)
        except ValueError as error:
            raise InputError(f"{found.path}: {quoted(column.title)} as {signal}: {error}") from None
    mend = (
        "Check each match." if len(matched) == len(proposed) else f"Check those, and replace each {TO_FILL}."
    )
    outcome = f"{len(matched)} of {base.name}'s {len(proposed)} signals matched to columns. {mend}"
    return extending_profile(name, found, base, proposed), outcome


def _keep_earlier(out: Path, content: bytes) -> None:
    """A profile is edited by hand, so one that is replaced stays beside the new one."""
    if out.is_file() and (earlier := out.read_bytes()) not in (content, b""):
        names = (out.with_name(f"{out.name}.{number}.bak") for number in itertools.count(1))
        backup = next(name for name in names if not name.exists() or name.read_bytes() == earlier)
        backup.write_bytes(earlier)
        log.info("The earlier %s is now %s", out, backup)


def _span(seconds: float) -> str:
    return f"{seconds / 3600:,.1f} h" if seconds >= 7200 else f"{seconds:,.0f} s"
