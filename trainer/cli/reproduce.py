"""`fcwatch reproduce`."""

from itertools import zip_longest
from pathlib import Path

import click
import msgspec

from fcwatch.errors import InputError
from fcwatch.files import refuse_overwrite
from fcwatch.logs.options import LogOptions, log_options
from fcwatch.model import load_model
from fcwatch.profile_file import load_profile
from fcwatch.report import write_report
from trainer.papers.figures import pemfc_figures, sofc_figures
from trainer.papers.pemfc import reproduce_pemfc
from trainer.papers.results import as_blocks, as_text
from trainer.papers.sofc import reproduce_sofc
from trainer.papers.sofc_data import recorded_logs, simulated_logs

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("paper", type=click.Choice(["pemfc", "sofc"]))
@click.argument("log", type=_FILE, required=False)
@click.option("--labels", type=_FILE, help="The labels of LOG, if it has no label column.")
@click.option("--separate", type=_FILE, multiple=True, help="Another log, to test on. Can be repeated.")
@click.option("--separate-labels", type=_FILE, multiple=True, help="The labels of each --separate, in order.")
@click.option("--model", "model_name", metavar="FILE", help="For the last row; its profile reads the logs.")
@click.option("--quick", is_flag=True, help="One seed, with shorter searches and fewer rows.")
@click.option("--settled", is_flag=True, help="For pemfc: leave out the first second after each load step.")
@click.option("--seed", type=click.IntRange(0, 2**31), default=0, show_default=True, help="The first seed.")
@click.option("--seeds", type=click.IntRange(1, 100), help="How many seeds.  [default: 3]")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
@click.option("--report", type=_FILE, help="Also write an HTML report with the papers' figures.")
@log_options
def reproduce(
    paper: str,
    log: Path | None,
    labels: Path | None,
    separate: tuple[Path, ...],
    separate_labels: tuple[Path, ...],
    model_name: str | None,
    quick: bool,
    settled: bool,
    seed: int,
    seeds: int | None,
    as_json: bool,
    report: Path | None,
    options: LogOptions,
) -> None:
    """Rerun a paper's experiments: its own figures, ours by its protocol, and ours on separate runs.

    The data is simulated, unless you give sofc a labelled LOG of your own.
    """
    if log and paper == "pemfc":
        raise InputError(f"{log}: the PEMFC paper's experiment is a simulation; only sofc takes a log")
    if settled and paper == "sofc":
        raise InputError("--settled goes with pemfc, whose load is a staircase; leave it out")
    if not log and (labels or separate or separate_labels):
        raise InputError("--labels and --separate go with your own log: fcwatch reproduce sofc LOG ...")
    if separate_labels and len(separate_labels) != len(separate):
        raise InputError("give --separate-labels once for each --separate, or not at all")
    if log and any(path.exists() and log.exists() and path.samefile(log) for path in separate):
        raise InputError(
            f"{log}: this is the main log, which the methods learn from; give --separate another"
        )
    if report:
        refuse_overwrite(report, log, labels, model_name, *separate, *separate_labels)
    model = load_model(model_name or paper)
    if not log and tuple(model.profile.signals) != tuple(load_profile(paper).signals):
        raise InputError(f"{model_name}: this model's signals are not the simulated {paper} plant's")
    chosen = list(range(seed, seed + (seeds or (1 if quick else 3))))

    if paper == "pemfc":
        found, runs = reproduce_pemfc(model, chosen, quick=quick, settled=settled)
        figures = pemfc_figures(found, runs, model.profile) if report else []
    else:
        sources = [(log, labels), *zip_longest(separate, separate_labels)] if log else []
        own = recorded_logs(sources, model.profile, options) if sources else None
        found, logs = reproduce_sofc(model, lambda seed: own or simulated_logs(seed), chosen, quick=quick)
        figures = sofc_figures(found, logs, model.profile) if report else []
    click.echo(msgspec.json.encode(found) if as_json else as_text(found))
    if report:
        write_report(report, f"The {paper.upper()} paper, reproduced", *as_blocks(found), *figures)
