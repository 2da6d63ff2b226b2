"""The page that `train --report` writes: the scores, what the fit chose, and some held-out runs."""

from pathlib import Path

from agent.core.holds import SURE, resolve_holds
from agent.core.recording import Recording
from agent.offline.review import model_facts
from fcwatch.model import Model
from fcwatch.report import (
    Html,
    Line,
    bar_chart,
    facts,
    heading,
    line_chart,
    paragraph,
    side_by_side,
    table,
    write_report,
)
from trainer.cases import Case
from trainer.course import Course
from trainer.from_logs import Tested
from trainer.methods import Details
from trainer.scorecard import run_blocks, scores_blocks
from trainer.splitting import classes_in

_MOST_COMPONENTS = 12
_MOST_RUNS = 6


def write_training_report(path: Path, tested: Tested) -> None:
    model, scores, details = tested.trained.model, tested.trained.scores, tested.trained.details
    blocks = [facts({name: fact for name, fact in model_facts(model).items() if name != "Calibration"})]
    if scores:
        blocks += [heading("Scores"), paragraph(f"Held out: {tested.held_out}."), *scores_blocks(scores)]
    blocks += [heading("What training chose"), _settings(model), *(_fit(details) if details else ())]
    if runs := _examples(tested.runs):
        blocks.append(heading("Examples from the test"))
        extractor = model.network.extractor
        for case in runs:
            calibration = (
                Course(extractor).calibration(extractor, case.healthy_run)[0] if case.healthy_run else None
            )
            unit = Model(model.network, calibration, model.digest)
            blocks += run_blocks(model.profile, case, Recording(unit).feed(case.times, case.values))
    write_report(path, f"Training of {model.profile.name}", *blocks)


def _examples(runs: list[Case]) -> list[Case]:
    """The first run with each class."""
    first = {name: case for case in reversed(runs) for name in sorted(classes_in(case))}
    return [case for case in runs if case in first.values()][:_MOST_RUNS]


def _settings(model: Model) -> Html:
    hop = model.profile.hop_seconds
    rows = [
        (alarm, hold.threshold or None, hold.raise_after / SURE * hop, hold.clear_after * hop)
        for alarm, hold in resolve_holds(model.card, {}).items()
    ]
    return table(["Alarm", "Threshold", "Raised after (s)", "Cleared after (s)"], rows)


def _fit(details: Details) -> list[Html]:
    rows = [(name, count, details.C[name], details.gamma[name]) for name, count in details.rows.items()]
    title = f"The SVM: {details.support_vectors:,} support vectors from {details.fitted_rows:,} windows"
    charts = []
    if details.contributions:
        shares = {
            f"PC {n}": round(100 * share, 2)
            for n, share in enumerate(details.contributions[:_MOST_COMPONENTS], 1)
        }
        if rest := details.contributions[_MOST_COMPONENTS:]:
            shares[f"{len(rest)} more"] = round(100 * sum(rest), 2)
        kept = f"{details.components} of {len(details.contributions)} components kept"
        charts.append(bar_chart(f"PCA contributions: {kept}", shares, "%"))
    if details.cut_accuracy:
        cuts = [(count, 100 * accuracy) for count, accuracy in sorted(details.cut_accuracy.items())]
        charts.append(table(["Components", "Cross-validated accuracy (%)"], cuts, "Choosing the cut"))
    if details.removed:
        removed = {
            name: round(100 * count / details.rows[name], 2) for name, count in details.removed.items()
        }
        charts.append(bar_chart("Training windows that PFCM removed", removed, "%"))
    if details.convergence:
        cost = Line.through("best cost", range(len(details.convergence)), details.convergence)
        charts.append(
            line_chart(
                "The bee colony's search", [cost], x_label="iteration", y_label="best cost", narrow=True
            )
        )
    return [table(["Class", "Windows", "C", "γ"], rows, title), side_by_side(*charts)]
