"""A unit's recent readings, gathered from its diagnosis messages."""

import math
from array import array
from typing import Any

from fcwatch.messages import Diagnosis

POINTS = 240  # eight minutes, at the agent's usual interval


class Trend:
    """Readings are packed four bytes each, which keeps a 25-signal unit to 26 kB."""

    def __init__(self) -> None:
        self._names: tuple[str, ...] = ()
        self._times = array("d")
        self._values = array("f")

    def add(self, diagnosis: Diagnosis) -> None:
        names = tuple(diagnosis.signals)
        # Another model, a new run or a clock that has stepped back starts the trend again.
        if names != self._names or (self._times and diagnosis.time < self._times[-1]):
            self._names, self._times, self._values = names, array("d"), array("f")
        elif self._times and diagnosis.time == self._times[-1]:
            return
        self._times.append(diagnosis.time)
        self._values.extend([math.nan if value is None else value for value in diagnosis.signals.values()])
        if len(self._times) > POINTS:
            del self._times[0], self._values[: len(names)]

    def series(self) -> dict[str, Any]:
        step = len(self._names)
        signals = [(name, self._values[column::step].tolist()) for column, name in enumerate(self._names)]
        return {"times": self._times.tolist(), "signals": signals}
