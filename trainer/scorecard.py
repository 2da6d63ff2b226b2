"""Scores as people read them: the same tables for a terminal and for a report."""

import math
from collections.abc import Sequence
from statistics import median

from agent.core.recording import Outcome
from agent.offline.review import Review
from agent.offline.tally import stretches_of
from fcwatch.profile import STOPPED, Profile
from fcwatch.report import Html, confusion_matrix, facts, heading, paragraph, table
from fcwatch.report.tables import cell_text
from fcwatch.text import harmless, number_text, time_text
from trainer.cases import Case
from trainer.evaluation import Scores

_Table = tuple[list[str], list[list[object]]]
_MOST_PRINTED = 20  # faults or false alarms; --json has them all
_MOST_REPORTED = 200
_CHARTS_A_RUN = 3


def scores_text(scores: Scores) -> str:
    summary = _summary(scores)
    width = max(map(len, summary))
    parts = ["\n".join(f"{name:{width}}  {value}" for name, value in summary.items())]
    tables = [
        _classes(scores),
        _confusion(scores),
        _detection(scores),
        _faults(scores),
        _false_alarms(scores),
    ]
    return "\n\n".join(parts + [_aligned(header, rows) for header, rows in tables if rows])


def scores_blocks(scores: Scores) -> list[Html]:
    blocks = [facts(_summary(scores))]
    if scores.classes:
        (_, *diagnoses), rows = _confusion(scores)
        counts = [[row.get(name, 0) for name in diagnoses] for row in scores.confusion.values()]
        blocks.append(confusion_matrix(list(scores.confusion), counts, "Rows", diagnoses=diagnoses))
    for header, rows in (_classes(scores), _detection(scores), _faults(scores), _false_alarms(scores)):
        title = f"The first {_MOST_REPORTED} of {len(rows):,}" if rows[_MOST_REPORTED:] else ""
        blocks += [table(header, rows[:_MOST_REPORTED], title)] if rows else []
    return blocks


def run_blocks(profile: Profile, case: Case, outcome: Outcome) -> list[Html]:
    """One run: its labelled faults, its alarms, and the signals that they cite."""
    review = Review(profile)
    review.add(case.times, case.values, outcome.findings)
    faults = [
        f"{case.labels[start]} from {time_text(case.times[start])} to {time_text(case.times[end - 1])}"
        for start, end in stretches_of(case.labels)
        if case.labels[start] not in ("", STOPPED, *profile.states)
    ]
    labelled = "; ".join(faults[:_MOST_PRINTED]) + (" and more" if faults[_MOST_PRINTED:] else "")
    return [
        heading(case.name, 3),
        paragraph(f"Labelled {labelled}." if faults else "No fault is labelled."),
        review.alarms(),
        *review.charts(_CHARTS_A_RUN),
    ]


def _summary(scores: Scores) -> dict[str, str]:
    rows = sum(score.rows for score in scores.classes.values())
    summary = {"Accuracy": f"{scores.accuracy:.2%} of {rows:,} rows (macro F1 {scores.macro_f1:.3f})"}
    if faults := len(scores.faults):
        right = sum(episode.first_alarm_right for episode in scores.faults)
        delay = "" if scores.delay_p95 is None else f"; p95 delay {number_text(scores.delay_p95)} s"
        summary["Faults"] = (
            f"{faults - scores.missed} of {faults} detected; first alarm right in {right}{delay}"
        )
    rate, bound = scores.false_alarms_per_day, scores.false_alarms_per_day_bound
    summary["False alarms"] = (
        "unknown: no fault-free time was judged"
        if rate is None or bound is None
        else f"{len(scores.false_alarms)} in {scores.fault_free_hours:,.2f} fault-free hours: "
        f"{rate:,.2f} a day (at most {bound:,.2f}, with 95% confidence)"
    )
    return summary


def _classes(scores: Scores) -> _Table:
    return ["Class", "Precision", "Recall", "F1", "Rows"], [
        [name, *(round(share, 3) for share in (score.precision, score.recall, score.f1)), score.rows]
        for name, score in scores.classes.items()
    ]


def _confusion(scores: Scores) -> _Table:
    others = sorted({name for row in scores.confusion.values() for name in row} - set(scores.confusion))
    diagnoses = [*scores.confusion, *others]
    return ["Labelled \\ diagnosed", *diagnoses], [
        [label, *(row.get(name, 0) for name in diagnoses)] for label, row in scores.confusion.items()
    ]


def _detection(scores: Scores) -> _Table:
    rows: list[list[object]] = []
    for fault in sorted({episode.fault for episode in scores.faults}):
        own = [episode for episode in scores.faults if episode.fault == fault]
        delays = [episode.delay for episode in own if episode.delay is not None] or [math.nan]
        missed, right = sum(not e.detected for e in own), sum(e.first_alarm_right for e in own)
        rows.append([fault, len(own), missed, right, median(delays), max(delays)])
    return ["Fault", "Cases", "Missed", "First alarm right", "Median delay (s)", "Longest (s)"], rows


def _faults(scores: Scores) -> _Table:
    """Each fault, with those that went wrong first."""
    episodes = sorted(scores.faults, key=lambda episode: (episode.detected, episode.first_alarm_right))
    return ["Run", "Fault", "From", "Outcome", "Delay (s)", "First alarm"], [
        [e.run, e.fault, time_text(e.onset), "detected" if e.detected else "MISSED", e.delay, e.first_alarm]
        for e in episodes
    ]


def _false_alarms(scores: Scores) -> _Table:
    return ["Run", "False alarm", "Raised"], [
        [a.run, a.alarm, time_text(a.time)] for a in scores.false_alarms
    ]


def _aligned(header: Sequence[str], rows: list[list[object]]) -> str:
    shown = [[harmless(str(cell_text(cell))) for cell in row] for row in (header, *rows[:_MOST_PRINTED])]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    sides = [
        ">" if any(isinstance(c, int | float) for c in column) else "<" for column in zip(*rows, strict=True)
    ]
    lines = [
        "  ".join(
            f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=True)
        ).rstrip()
        for row in shown
    ]
    return "\n".join(
        lines + ([f"... and {len(rows) - _MOST_PRINTED:,} more"] if rows[_MOST_PRINTED:] else [])
    )
