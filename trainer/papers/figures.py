"""The papers' main figures, drawn from a reproduction's own data."""

from itertools import pairwise

import numpy as np

from fcwatch.arrays import Floats
from fcwatch.profile import Profile
from fcwatch.report import Html, Line, Span, bar_chart, heading, line_chart, paragraph, scatter, side_by_side
from simulator_bridge.pemfc import SIGNALS
from trainer.papers import pemfc, sofc
from trainer.papers.published import SOFC_FIRST_COMPONENT, SOFC_SIX_COMPONENTS
from trainer.papers.results import Reproduction, Row, confusion_figure


def pemfc_figures(found: Reproduction, exhibits: pemfc.Exhibits, profile: Profile) -> list[Html]:
    runs, attempts = exhibits.runs[1.0], exhibits.attempts[1.0]
    leak = runs[pemfc.STATES.index("air_leak")]
    cycle = leak.times < 30
    signals = [
        line_chart(
            name,
            [Line.through(name, leak.times[cycle], values)],
            x_label="s",
            y_label=profile.signals[name].unit,
            narrow=True,
        )
        for name, values in zip(SIGNALS, leak.values[cycle].T, strict=True)
    ]
    progress = [
        Line.through(name, 10 + 20 * np.arange(len(errors)), 100 * np.array(errors))
        for name, errors in ((name, attempt.optimum.convergence) for name, attempt in attempts.items())
    ]
    current, pressure = np.vstack([run.values for run in runs])[:, [0, 3]].T
    filters = [
        scatter(
            f"{name}: kept and removed",
            {"removed": (current[~a.kept], pressure[~a.kept]), "kept": (current[a.kept], pressure[a.kept])},
            x_label="stack current, A",
            y_label="compressor outlet pressure, Pa",
        )
        for name, a in attempts.items()
        if not a.kept.all()
    ]
    tests = [_classified(v, by_name["PFCM-ABC-SVM"]) for v, by_name in exhibits.attempts.items()]
    return [
        heading("Figures 3-10: the simulated signals with an air leak, at variance 1.0"),
        side_by_side(*signals),
        heading("Figures 12-15: PFCM-ABC-SVM on the test samples"),
        paragraph(", ".join(f"{number} is {state}" for number, state in enumerate(pemfc.STATES)) + "."),
        side_by_side(*tests),
        heading("The searches and the filters, at variance 1.0"),
        line_chart("Best cross-validation error so far", progress, x_label="evaluations", y_label="%"),
        side_by_side(*filters),
        *_confusions([row for row in found.rows if row.table == found.rows[0].table], " at variance 1.0"),
    ]


def _classified(variance: float, attempt: pemfc.Attempt) -> Html:
    numbers = np.array([pemfc.STATES.index(name) for name in attempt.diagnoses])
    right = attempt.truth == attempt.diagnoses
    return scatter(
        f"Variance {variance}: {attempt.scores['test']:.2f}% right",
        {name: (np.flatnonzero(rows), numbers[rows]) for name, rows in (("right", right), ("wrong", ~right))},
        x_label="test sample, in the order of its true state",
        y_label="diagnosis",
    )


def sofc_figures(found: Reproduction, exhibits: sofc.Exhibits, profile: Profile) -> list[Html]:
    log = exhibits.logs.main
    edges = [0, *(np.flatnonzero(log.labels[1:] != log.labels[:-1]) + 1).tolist(), len(log.labels)]
    spans = [
        Span(log.times[a], log.times[b - 1], str(log.labels[a])) for a, b in pairwise(edges) if log.labels[a]
    ]
    signals = dict(zip(profile.signals, log.values.T, strict=True))
    traces: dict[str, Floats] = {
        name: signals[name] for name in ("stack_current", "stack_voltage") if name in signals
    }
    units = {name: profile.signals[name].unit for name in traces}
    if len(traces) == 2:
        traces["stack_power"], units["stack_power"] = np.prod(list(traces.values()), axis=0), "W"
    shares = {f"component {number}": share.mean for number, share in enumerate(found.contributions or [], 1)}
    plane = exhibits.components[:, [0, min(1, len(shares) - 1)]]
    return [
        heading("Figures 8 and 9: the whole log"),
        *(line_chart(n, [Line.through(n, log.times, v)], spans, y_label=units[n]) for n, v in traces.items()),
        heading("Figure 10: the principal components"),
        paragraph(
            f"These hold {sum(shares.values()):.1f}% of the variance. The paper's six hold "
            f"{SOFC_SIX_COMPONENTS}%, and its first {SOFC_FIRST_COMPONENT}%."
        ),
        side_by_side(
            bar_chart("Contributions", shares, "%"),
            scatter(
                "Test samples",
                {str(name): tuple(plane[exhibits.labels == name].T) for name in np.unique(exhibits.labels)},
                x_label="component 1",
                y_label="component 2",
            ),
        ),
        *_confusions(found.rows, ""),
    ]


def _confusions(rows: list[Row], where: str) -> list[Html]:
    matrices = [
        confusion_figure(result, f"{row.method}, {protocol}")
        for row in rows
        for protocol, result in (
            ("paper's protocol", row.paper_protocol),
            ("separate runs", row.separate_runs),
        )
        if result
    ]
    return [heading(f"What each method confuses{where}"), *matrices]
