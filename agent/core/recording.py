"""Runs a recording through the same monitor as live telemetry."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from agent.core.finding import Finding
from agent.core.monitor import Monitor
from fcwatch.arrays import Floats, Labels
from fcwatch.model import Model
from fcwatch.profile import NO_VERDICT


@dataclass(frozen=True)
class Outcome:
    findings: list[Finding]
    diagnoses: Labels
    """For each sample, the latest diagnosis from that sample and earlier ones."""
    confidence: Floats


class Recording:
    def __init__(self, model: Model, key: str = "log") -> None:
        self._monitor = Monitor()
        self._track = self._monitor.open(key, model)
        self._track.listener = self._note
        self._starts, self._diagnoses, self._confidence = [0], [NO_VERDICT], [0.0]

    def feed(self, times: Floats, values: Floats) -> Outcome:
        """Take the next samples."""
        first = self._track.timeline.count
        self._track.extend(np.column_stack([times, values]))
        findings = self._monitor.step()
        spans = np.diff(np.maximum(self._starts, first), append=first + len(times))
        outcome = Outcome(findings, np.repeat(self._diagnoses, spans), np.repeat(self._confidence, spans))
        del self._starts[:-1], self._diagnoses[:-1], self._confidence[:-1]
        return outcome

    def _note(self, samples: Sequence[int], diagnoses: list[str], confidence: list[float]) -> None:
        self._starts += samples
        self._diagnoses += diagnoses
        self._confidence += confidence
