"""`fcwatch evaluate`: a model's scores on labelled logs, through the agent's own core."""

import logging
from pathlib import Path

import click
import msgspec

from agent.offline.review import model_facts
from agent.offline.tally import Tally
from fcwatch.errors import InputError
from fcwatch.files import refuse_overwrite
from fcwatch.logs.options import LogOptions, log_options
from fcwatch.model import load_model
from fcwatch.profile import HEALTHY, SENSOR_FAULT
from fcwatch.report import Html, facts, heading, write_report
from fcwatch.spelling import suggestion
from trainer.cases import labels_in
from trainer.evaluation import Scorer
from trainer.labelled import FILE, labels_option, read_cases, unlabelled
from trainer.scorecard import run_blocks, scores_blocks, scores_text
from trainer.splitting import classes_in

log = logging.getLogger(__name__)

_MOST_DRAWN = 20  # logs


@click.command()
@click.argument("logs", metavar="LOG...", nargs=-1, required=True, type=FILE)
@click.option("--model", "model_name", required=True, metavar="pemfc|sofc|FILE", help="The model to score.")
@labels_option
@click.option(
    "--grace",
    type=click.FloatRange(0, 1e9),
    default=0.0,
    metavar="SECONDS",
    help="Leave the rows this soon after each change of label out of the accuracy.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the scores as one JSON object.")
@click.option("--report", type=FILE, metavar="OUT.html", help="Write the scores and signals as a page.")
@log_options
def evaluate(
    logs: tuple[Path, ...],
    model_name: str,
    labels: tuple[Path, ...],
    grace: float,
    as_json: bool,
    report: Path | None,
    options: LogOptions,
) -> None:
    """Score a model on labelled logs: faults found, delays and false alarms."""
    if report:
        refuse_overwrite(report, *logs, *labels, model_name)
    model = load_model(model_name)
    profile, known = model.profile, model.card.classes
    scorer, untrained = Scorer(profile, grace), set[str]()
    drawn: list[Html] = []
    for index, case in enumerate(read_cases(logs, labels, profile, options)):
        if not labels_in(case):
            raise unlabelled(case, profile)
        untrained |= classes_in(case) - {*known, *profile.states}
        outcome = scorer.add(case.name, model, case.times, case.values, case.labels)
        tally = Tally(profile)
        tally.add(case.times, case.values, outcome.diagnoses)
        if blindness := tally.blindness():
            if tally.unjudged and not any(finding.alarm == SENSOR_FAULT for finding in outcome.findings):
                raise InputError(f"{case.name}: {blindness}")
            log.warning("%s: %s", case.name, blindness)
        if report and index < _MOST_DRAWN:
            drawn += run_blocks(profile, case, outcome)
    for name in sorted(untrained)[:_MOST_DRAWN] if known != (HEALTHY,) else ():
        log.warning("The model has no class %r, so anomaly counts as right%s", name, suggestion(name, known))
    scores = scorer.scores()
    click.echo(msgspec.json.encode(scores) if as_json else scores_text(scores))
    if report:
        write_report(
            report,
            f"Evaluation on {logs[0].name if len(logs) == 1 else f'{len(logs)} logs'}",
            facts(model_facts(model)),
            heading("Scores"),
            *scores_blocks(scores),
            heading("Logs" if len(logs) <= _MOST_DRAWN else f"The first {_MOST_DRAWN} logs"),
            *drawn,
        )
