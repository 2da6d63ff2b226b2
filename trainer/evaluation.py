"""Scores a model as an operator would: which faults it found, how fast, and how often it cried wolf."""

import math
from collections import Counter

import msgspec
import numpy as np

from agent.core.finding import Finding
from agent.core.recording import Outcome, Recording
from fcwatch.arrays import Floats, Labels
from fcwatch.model import Model
from fcwatch.profile import ANOMALY, HEALTHY, LOW_WATER_TO_CARBON, NO_VERDICT, STOPPED, Profile

_DAY = 86_400


class ClassScore(msgspec.Struct, frozen=True):
    precision: float
    recall: float
    f1: float
    rows: int


class Episode(msgspec.Struct, frozen=True):
    """One labelled fault."""

    run: str
    fault: str
    onset: float
    detected: bool
    delay: float | None
    first_alarm: str | None
    first_alarm_right: bool


class FalseAlarm(msgspec.Struct, frozen=True):
    run: str
    alarm: str
    time: float


class Scores(msgspec.Struct, frozen=True):
    runs: int
    accuracy: float
    macro_f1: float
    classes: dict[str, ClassScore]
    confusion: dict[str, dict[str, int]]
    """Rows by label, then by diagnosis."""
    faults: list[Episode]
    missed: int
    delay_p95: float | None
    false_alarms: list[FalseAlarm]
    fault_free_hours: float
    false_alarms_per_day: float | None
    false_alarms_per_day_bound: float | None
    """The one-sided 95% upper bound, for alarms that come as a Poisson process."""


def poisson_bound(count: int) -> float:
    """The mean at which `count` events or fewer have a chance of 5%.

    >>> round(poisson_bound(0), 2), round(poisson_bound(10), 2)
    (3.0, 16.96)
    """
    events = np.arange(count + 1)
    log_factorials = np.log(np.maximum(events, 1)).cumsum()
    low, high = float(count), count + 5 * math.sqrt(count) + 5
    for _ in range(50):
        mean = (low + high) / 2
        likely = np.exp(events * math.log(mean) - mean - log_factorials).sum() > 0.05
        low, high = (mean, high) if likely else (low, mean)
    return low


class Scorer:
    """Adds up runs. Row counts leave out `grace` seconds after each change of label, unlabelled rows,
    and the rows before a run's first verdict. A fault that the model has no class for is rightly `anomaly`.
    """

    def __init__(self, profile: Profile, grace: float = 0.0) -> None:
        self._profile, self._grace = profile, grace
        self._quiet = (*profile.states, STOPPED)
        self._confusion: Counter[tuple[str, str]] = Counter()
        self._episodes: list[Episode] = []
        self._false: list[FalseAlarm] = []
        self._quiet_seconds = 0.0
        self._runs = 0

    def add(self, name: str, model: Model, times: Floats, values: Floats, labels: Labels) -> Outcome:
        outcome = Recording(model).feed(times, values)
        self._runs += 1
        edges = [0, *(np.flatnonzero(labels[1:] != labels[:-1]) + 1).tolist(), len(labels)]
        first_verdict = int((outcome.diagnoses != NO_VERDICT).argmax())
        # Low water is a fact about the flows, not a claim about the labelled state.
        findings = [finding for finding in outcome.findings if finding.alarm != LOW_WATER_TO_CARBON]
        last_fault = -math.inf
        for start, end in zip(edges, edges[1:], strict=False):
            label, span = str(labels[start]), times[start:end]
            if not label:
                continue
            answer = (
                label
                if label in (*model.card.classes, STOPPED)
                else HEALTHY
                if label in self._quiet
                else ANOMALY
            )
            counted = (span >= span[0] + self._grace * (start > 0)) & (np.arange(start, end) >= first_verdict)
            for diagnosis, rows in zip(
                *np.unique(outcome.diagnoses[start:end][counted], return_counts=True), strict=True
            ):
                self._confusion[answer, str(diagnosis)] += int(rows)
            raised = [f for f in findings if f.active and span[0] <= f.time <= span[-1]]
            if label in self._quiet:
                self._quiet_seconds += float(np.diff(span).clip(0, 10 * self._profile.period).sum())
                echo = last_fault + self._profile.window_hops * self._profile.hop_seconds
                self._false += [FalseAlarm(name, f.alarm, f.time) for f in raised if f.time > echo]
            else:
                self._episodes.append(_episode(name, label, answer, float(span[0]), findings, raised))
                last_fault = span[-1]
        return outcome

    def scores(self) -> Scores:
        confusion: dict[str, dict[str, int]] = {}
        for (label, diagnosis), rows in sorted(self._confusion.items()):
            confusion.setdefault(label, {})[diagnosis] = rows
        classes = {}
        for label, row in confusion.items():
            right, rows = row.get(label, 0), sum(row.values())
            claimed = sum(other.get(label, 0) for other in confusion.values())
            classes[label] = ClassScore(
                right / max(claimed, 1), right / rows, 2 * right / (claimed + rows), rows
            )
        delays = [episode.delay for episode in self._episodes if episode.delay is not None]
        days = self._quiet_seconds / _DAY
        return Scores(
            runs=self._runs,
            accuracy=sum(self._confusion[label, label] for label in classes)
            / max(self._confusion.total(), 1),
            macro_f1=sum(score.f1 for score in classes.values()) / max(len(classes), 1),
            classes=classes,
            confusion=confusion,
            faults=self._episodes,
            missed=len(self._episodes) - len(delays),
            delay_p95=float(np.quantile(delays, 0.95)) if delays else None,
            false_alarms=self._false,
            fault_free_hours=days * 24,
            false_alarms_per_day=len(self._false) / days if days else None,
            false_alarms_per_day_bound=poisson_bound(len(self._false)) / days if days else None,
        )


def _episode(
    run: str, fault: str, answer: str, onset: float, findings: list[Finding], raised: list[Finding]
) -> Episode:
    earlier = [finding for finding in findings if finding.alarm == answer and finding.time < onset]
    if earlier and earlier[-1].active:
        return Episode(run, fault, onset, True, 0.0, answer, True)
    delay = next((round(finding.time - onset, 3) for finding in raised if finding.alarm == answer), None)
    first = raised[0].alarm if raised else None
    return Episode(run, fault, onset, delay is not None, delay, first, first == answer)
