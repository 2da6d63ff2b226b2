"""`fcwatch diagnose`: the alarms of a recorded log, as the agent would have raised them."""

import logging
from collections import Counter
from pathlib import Path

import click
import msgspec

from agent.core.alarms import AlarmBoard
from agent.core.recording import Recording
from agent.offline.review import Review, model_facts
from agent.offline.rows import rows_file
from agent.offline.tally import Tally
from fcwatch.errors import InputError
from fcwatch.files import refuse_overwrite
from fcwatch.logs.options import LogOptions, log_options
from fcwatch.logs.reader import read_log
from fcwatch.model import Model, load_model
from fcwatch.profile import ANOMALY, SENSOR_FAULT
from fcwatch.report import facts, heading, paragraph, write_report
from fcwatch.text import alarm_text, harmless, time_text

log = logging.getLogger(__name__)

_MOST_CHARTS = 40
_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("log_path", metavar="LOG", type=_FILE)
@click.option("--model", "model_name", required=True, metavar="pemfc|sofc|FILE", help="The model to use.")
@click.option("--unit", default="log", show_default=True, help="The unit's name in the alarms.")
@click.option("--json", "as_json", is_flag=True, help="Print one alarm message a line.")
@click.option("--rows", type=_FILE, metavar="OUT.csv", help="Write each row's time, diagnosis, confidence.")
@click.option("--report", type=_FILE, metavar="OUT.html", help="Write the alarms and signals as a page.")
@log_options
def diagnose(
    log_path: Path,
    model_name: str,
    unit: str,
    as_json: bool,
    rows: Path | None,
    report: Path | None,
    options: LogOptions,
) -> None:
    """Give the alarms of a recorded log, with no broker."""
    for out in filter(None, (rows, report)):
        refuse_overwrite(out, log_path, model_name)
    if rows and report and rows.resolve() == report.resolve():
        raise InputError(f"{rows}: --rows and --report are the same file; give each its own name")
    model = load_model(model_name)
    profile = model.profile
    recording, board = Recording(model), AlarmBoard(profile, unit, model.digest)
    tally, review, raised = Tally(profile), Review(profile), Counter[str]()
    with rows_file(rows) as write_rows:
        for chunk in read_log(log_path, profile, options=options, progress="Diagnosing"):
            outcome = recording.feed(chunk.times, chunk.values)
            for alarm in filter(None, map(board.apply, outcome.findings)):
                click.echo(msgspec.json.encode(alarm) if as_json else alarm_text(alarm))
                if alarm.change == "raised":
                    raised[alarm.alarm] += 1
            write_rows(chunk.times, outcome)
            tally.add(chunk.times, chunk.values, outcome.diagnoses)
            if report:
                review.add(chunk.times, chunk.values, outcome.findings)

    blindness = tally.blindness()
    notes = [f"{log_path}: {blindness}"] if blindness else []
    if raised[ANOMALY] and not model.fitted_to_unit:
        notes.append(
            "This model is not calibrated for the unit, which can raise anomaly: see fcwatch calibrate."
        )
    if report:
        _report(report, log_path, model, tally, review, notes)
    if tally.unjudged and not raised[SENSOR_FAULT]:  # silence would read as health
        raise InputError(notes[0])
    alarms = ", ".join(f"{name} ({count:,})" for name, count in raised.items()) or "none"
    for line in (f"{log_path}: {tally.rows:,} rows: {tally.shares()}. Alarms: {alarms}.", *notes):
        log.info("%s", harmless(line))


def _report(path: Path, log_path: Path, model: Model, tally: Tally, review: Review, notes: list[str]) -> None:
    about = {
        "Log": f"{tally.rows:,} rows, from {time_text(tally.first)} to {time_text(tally.last)}",
        "Diagnoses": tally.shares(),
    }
    write_report(
        path,
        f"Diagnosis of {log_path.name}",
        facts(about | model_facts(model)),
        heading("Alarms"),
        *map(paragraph, notes),
        review.alarms(),
        heading("Signals"),
        *review.charts(_MOST_CHARTS),
    )
