"""`fcwatch train`: a model from logs, or from a simulator."""

import logging
from pathlib import Path

import click

from fcwatch.errors import InputError
from fcwatch.files import refuse_overwrite
from fcwatch.logs.options import LogOptions, log_options
from fcwatch.model import save_model
from fcwatch.profile import BUILT_IN, Method, Profile
from fcwatch.profile_file import load_profile
from trainer.from_logs import Tested, train_on_logs
from trainer.labelled import FILE, labels_option, read_cases
from trainer.methods import METHODS
from trainer.scorecard import scores_text
from trainer.simulated import simulated_runs
from trainer.training import train_model
from trainer.training_report import write_training_report

log = logging.getLogger(__name__)


@click.command()
@click.argument("source", metavar="pemfc|sofc|PROFILE.yaml")
@click.argument("logs", metavar="[LOG]...", nargs=-1, type=FILE)
@click.option("--out", required=True, type=FILE, metavar="MODEL.onnx", help="The model to write.")
@click.option("--method", type=click.Choice(METHODS), help="The classifier; the profile's own unless given.")
@labels_option
@click.option("--raw", is_flag=True, help="Classify single raw samples, as the papers do.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N", help="Fixes every draw.")
@click.option("--report", type=FILE, metavar="OUT.html", help="Write the scores and the fit as a page.")
@log_options
def train(
    source: str,
    logs: tuple[Path, ...],
    out: Path,
    method: Method | None,
    labels: tuple[Path, ...],
    raw: bool,
    seed: int,
    report: Path | None,
    options: LogOptions,
) -> None:
    """Train a model from logs or, with none, from the plant's simulator.

    Logs without labels give a model that knows health and raises anomaly for anything else.
    """
    for path in filter(None, (out, report)):
        refuse_overwrite(path, source, *logs, *labels)
    if report and report.resolve() == out.resolve():
        raise InputError(f"{out}: --out and --report are the same file; give each its own name")
    if labels and not logs:
        raise InputError(f"{labels[0]}: there is no log for these labels; give it after the profile")
    profile = load_profile(source)
    if logs:
        tested = train_on_logs(profile, list(read_cases(logs, labels, profile, options)), method, raw, seed)
    else:
        tested = _train_on_simulator(profile, source, method, raw, seed)
    trained = tested.trained
    save_model(trained.content, out)
    if trained.scores:
        click.echo(f"Held out: {tested.held_out}.\n\n{scores_text(trained.scores)}")
    if report:
        write_training_report(report, tested)
    card = trained.model.card
    log.info("Wrote %s: %s, for %s.", out, card.method, ", ".join(card.classes))


def _train_on_simulator(profile: Profile, source: str, method: Method | None, raw: bool, seed: int) -> Tested:
    plant = source if source in BUILT_IN else profile.extends
    if plant is None:
        raise InputError(
            f"{source}: give a log after the profile; only pemfc, sofc and profiles that extend them "
            "have a simulator to train on"
        )
    log.info("Simulating %s units to train on. This takes a few minutes.", plant)
    split = simulated_runs(plant, profile, source, seed)
    trained_on = f"simulated {plant} runs, seed {seed}"
    trained = train_model(
        profile, split, origin="simulator", trained_on=trained_on, method=method, raw=raw, seed=seed
    )
    return Tested(trained, split.test, f"{len(split.test)} simulated runs of units that training never saw")
