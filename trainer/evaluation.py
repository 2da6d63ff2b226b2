"""Scores a model as an operator would: which faults it found, how fast, and how often it cried wolf."""

import math
from collections import Counter

import msgspec
import numpy as np

from agent.core.finding import Finding
from agent.core.recording import Outcome, Recording
from agent.offline.tally import stretches_of
from fcwatch.arrays import Floats, Labels
from fcwatch.model import Model
from fcwatch.profile import (
    ANOMALY,
    HEALTHY,
    LOW_WATER_TO_CARBON,
    NO_DATA,
    NO_VERDICT,
    SENSOR_FAULT,
    STOPPED,
    Profile,
)

_DAY = 86_400
_PIECE = 20_000  # rows; the monitor copies what it is fed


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
    """None if it was missed, or if its alarm came in unlabelled rows, which hide the true onset."""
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
        outcome = _diagnose(model, times, values)
        self._runs += 1
        judged = outcome.diagnoses != NO_VERDICT
        first_verdict = int(judged.argmax())
        # Low water is a fact about the flows, not a claim about the labelled state.
        findings = [finding for finding in outcome.findings if finding.alarm != LOW_WATER_TO_CARBON]
        raises = _raises(findings)
        last_label, last_fault = "", -math.inf
        for start, end in stretches_of(labels):
            label, span = str(labels[start]), times[start:end]
            if label in ("", NO_VERDICT, LOW_WATER_TO_CARBON):
                continue
            answer = self._answer(model, label)
            if answer not in (SENSOR_FAULT, NO_DATA):  # alarms, which no row is diagnosed as
                counted = span >= span[0] + self._grace if start else np.ones(len(span), dtype=np.bool_)
                counted[: max(first_verdict - start, 0)] = False
                diagnoses = outcome.diagnoses[start:end][counted]
                for first, last in stretches_of(diagnoses):
                    self._confusion[answer, str(diagnoses[first])] += last - first
            raised = [finding for finding in raises if span[0] <= finding.time <= span[-1]]
            if label in self._quiet:
                steps = np.diff(span).clip(0, 10 * self._profile.period)
                self._quiet_seconds += float(steps[judged[start + 1 : end]].sum())
                echo = last_fault + self._profile.window_hops * self._profile.hop_seconds
                self._false += [FalseAlarm(name, f.alarm, f.time) for f in raised if f.time > echo]
            else:
                onset = float(span[0])
                earlier = [f for f in findings if f.alarm == answer and f.time < onset]
                if not (earlier and earlier[-1].active):
                    self._episodes.append(_episode(name, label, answer, onset, raised))
                elif label != last_label:  # otherwise it is one fault, labelled in pieces
                    delay = 0.0 if labels[start - 1] else None
                    self._episodes.append(Episode(name, label, onset, True, delay, answer, True))
                last_fault = span[-1]
            last_label = label
        return outcome

    def _answer(self, model: Model, label: str) -> str:
        if label in (*model.card.classes, STOPPED, SENSOR_FAULT, NO_DATA):
            return label
        return HEALTHY if label in self._quiet else ANOMALY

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
            missed=sum(not episode.detected for episode in self._episodes),
            delay_p95=float(np.quantile(delays, 0.95)) if delays else None,
            false_alarms=self._false,
            fault_free_hours=days * 24,
            false_alarms_per_day=len(self._false) / days if days else None,
            false_alarms_per_day_bound=poisson_bound(len(self._false)) / days if days else None,
        )


def _diagnose(model: Model, times: Floats, values: Floats) -> Outcome:
    recording = Recording(model)
    starts = range(0, len(times), _PIECE)
    pieces = [recording.feed(times[at : at + _PIECE], values[at : at + _PIECE]) for at in starts]
    return Outcome(
        [finding for piece in pieces for finding in piece.findings],
        np.concatenate([piece.diagnoses for piece in pieces]),
        np.concatenate([piece.confidence for piece in pieces]),
    )


def _raises(findings: list[Finding]) -> list[Finding]:
    """The findings that raise an alarm, without those that only add evidence to one."""
    active: dict[str, bool] = {}
    raises = []
    for finding in findings:
        if finding.active and not active.get(finding.alarm):
            raises.append(finding)
        active[finding.alarm] = finding.active
    return raises


def _episode(run: str, fault: str, answer: str, onset: float, raised: list[Finding]) -> Episode:
    delay = next((round(finding.time - onset, 3) for finding in raised if finding.alarm == answer), None)
    first = raised[0].alarm if raised else None
    return Episode(run, fault, onset, delay is not None, delay, first, first == answer)
