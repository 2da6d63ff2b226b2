"""One log as a report shows it: its alarms with their evidence, and its signals with the alarms shaded."""

import math
from collections.abc import Iterable
from typing import get_args

from agent.core.finding import Finding
from fcwatch.arrays import Floats
from fcwatch.model import Model
from fcwatch.profile import Profile, Severity
from fcwatch.report import Envelope, Html, Line, Span, line_chart, paragraph, table
from fcwatch.report.document import tag
from fcwatch.text import action_text, evidence_text, time_text

_MOST_ALARMS = 200  # listed, and ten times as many shaded


def model_facts(model: Model) -> dict[str, object]:
    card, calibration = model.card, model.calibration
    return {
        "Model": f"{card.profile.name}, {card.method}, {model.digest}",
        "Trained on": card.trained_on,
        "Calibration": f"{calibration.seconds:,.0f} s of {calibration.log}" if calibration else "none",
    }


def _lines(*texts: str) -> Html:
    return tag("div", *(tag("div", text) for text in texts), style="white-space:nowrap;font-size:13px")


class Review:
    """Takes a log piece by piece, in bounded memory."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._envelope = Envelope()
        self._raised: list[Finding] = []
        self._ends: dict[int, float] = {}
        self._open: dict[str, int] = {}
        self._count = 0

    def add(self, times: Floats, values: Floats, findings: Iterable[Finding]) -> None:
        self._envelope.add(times, values)
        for finding in findings:
            if not finding.active:
                if (index := self._open.pop(finding.alarm)) < len(self._raised):
                    self._ends[index] = finding.time
            elif finding.alarm not in self._open:
                self._open[finding.alarm] = self._count
                self._count += 1
                if self._count <= 10 * _MOST_ALARMS:
                    self._raised.append(finding)

    def alarms(self) -> Html:
        if not self._raised:
            return paragraph("No alarm was raised.")
        rows = [
            (
                _lines(finding.alarm, self._profile.severity(finding.alarm)),
                _lines(
                    f"from {time_text(finding.time)}",
                    f"to {time_text(self._ends[index])}" if index in self._ends else "still present",
                ),
                _lines(*map(evidence_text, finding.evidence)),
                action_text(finding.action),
            )
            for index, finding in enumerate(self._raised[:_MOST_ALARMS])
        ]
        title = f"The first {len(rows)} of {self._count:,}" if self._count > len(rows) else ""
        return table(["Alarm", "Time", "Evidence", "Action"], rows, title)

    def charts(self, most: int) -> list[Html]:
        """A chart for each signal or group of redundant ones. Those in the evidence come first."""
        signals = self._profile.signals
        columns = {name: column for column, name in enumerate(signals)}
        group_of = {name: group for group in self._profile.redundant for name in group}
        worst_first = sorted(
            self._raised, key=lambda f: -get_args(Severity).index(self._profile.severity(f.alarm))
        )
        cited = [evidence.signal for finding in worst_first for evidence in finding.evidence]
        groups = list(dict.fromkeys(group_of.get(name, (name,)) for name in (*cited, *signals)))
        spans = [
            Span(finding.time, self._ends.get(index, math.inf), finding.alarm)
            for index, finding in enumerate(self._raised)
        ]
        charts = [
            line_chart(
                group[0] if len(group) == 1 else "",
                [Line(name, self._envelope, columns[name]) for name in group],
                spans,
                y_label=signals[group[0]].unit,
            )
            for group in groups[:most]
        ]
        if left_out := sum(map(len, groups[most:])):
            charts.append(paragraph(f"{left_out} more signals are not drawn."))
        return charts
