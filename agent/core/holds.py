"""Hold times: from one verdict a hop to conditions that appear and end. Time is counted in hops.

A condition gains a count with each hop that shows it and loses one with each that does not, so a
flickering fault is still raised and a passing one is not. A hop that shows it only just counts for a
quarter, so a plain fault is raised after its hold and a faint one later (a capped CUSUM).

A fault ends only after an unbroken run of `healthy`: another fault or `anomaly` breaks the run, and
`no_verdict` pauses it.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from fcwatch.arrays import Floats, Ints
from fcwatch.model import Card
from fcwatch.profile import (
    ANOMALY,
    HEALTHY,
    LOW_WATER_TO_CARBON,
    NO_DATA,
    NO_VERDICT,
    SENSOR_FAULT,
    STOPPED,
    AlarmSettings,
)

DOUBTFUL = "doubtful"
"""A verdict that neither raises nor clears anything."""

SURE = 4
"""What a hop counts for when it leaves no doubt."""


def conviction(chance: Floats, threshold: Floats | float) -> Ints:
    """From 1 to SURE: one more for each e-fold by which the odds beat the threshold's; 0 below it.

    >>> conviction(np.array([0.4, 0.6, 0.8, 0.999]), 0.5).tolist()
    [0, 1, 2, 4]
    """
    odds = (chance * (1 - threshold) + 1e-9) / ((1 - chance) * threshold + 1e-9)
    counts: Ints = np.minimum(np.maximum(np.log(odds) + 1, 0), SURE).astype(np.int64)
    return counts


@dataclass(frozen=True, slots=True)
class Hold:
    raise_after: int
    """In counts: SURE to a hop."""
    clear_after: int
    """In hops."""
    threshold: float


def resolve_holds(card: Card, overrides: Mapping[str, AlarmSettings]) -> dict[str, Hold]:
    """Each alarm's hold: the unit's own settings first, then the profile's, then training's."""
    profile = card.profile
    holds = {}
    for alarm, trained in card.settings.items():
        layers = (overrides.get(alarm, AlarmSettings()), profile.rule(alarm), trained)
        raise_after, clear_after, threshold = (
            next((value for layer in layers if (value := getattr(layer, key)) is not None), 0)
            for key in ("raise_after", "clear_after", "threshold")
        )
        holds[alarm] = Hold(SURE * profile.hops(raise_after), profile.hops(clear_after), threshold)
    return holds


class Conditions:
    """One unit's conditions, and the diagnosis that they add up to."""

    __slots__ = (
        "_against",
        "_blind",
        "_classes",
        "_for",
        "_holds",
        "_patience",
        "_states",
        "active",
        "diagnosis",
    )

    def __init__(self, card: Card, holds: Mapping[str, Hold], active: Iterable[str]) -> None:
        self._holds, self._classes = holds, card.classes
        self._states = card.profile.states
        self._patience = card.profile.window_hops
        self._for = dict.fromkeys(holds, 0)
        self._against = dict.fromkeys(holds, 0)
        self._blind = 0
        self.active = {alarm for alarm in active if alarm in holds}
        self.diagnosis = NO_VERDICT

    def advance(
        self, verdict: str, weight: int, sensors: bool | None, low_water: bool | None
    ) -> tuple[list[str], bool]:
        """Take one hop; None is unknown. Give the alarms that changed, and whether any count moved."""
        changed, moved = [], False
        if not weight:
            verdict, weight = self._in_context(verdict), SURE
        for alarm, hold in self._holds.items():
            shown, well = self._reads(alarm, verdict, sensors, low_water)
            before = self._for[alarm], self._against[alarm]
            if shown:
                after = min(before[0] + (weight if alarm == verdict else SURE), hold.raise_after), 0
            elif well is None:
                after = before
            else:
                after = max(before[0] - SURE, 0), min(before[1] + 1, hold.clear_after) if well else 0
            if after == before:
                continue
            moved = True
            self._for[alarm], self._against[alarm] = after
            if alarm not in self.active and after[0] == hold.raise_after:
                self.active.add(alarm)
                changed.append(alarm)
            elif alarm in self.active and after[1] == hold.clear_after:
                self.active.remove(alarm)
                self._for[alarm] = 0
                changed.append(alarm)
        blind = min(self._blind + 1, self._patience) if verdict == NO_VERDICT else 0
        moved, self._blind = moved or blind != self._blind, blind
        self._diagnose(verdict)
        return changed, moved

    def notice(self) -> int:
        """The fewest hops, whatever they show, after which an alarm could change."""
        if SENSOR_FAULT in self.active:  # any hop can add a sensor to its evidence
            return 1
        return min(
            hold.clear_after - self._against[alarm]
            if alarm in self.active
            else math.ceil((hold.raise_after - self._for[alarm]) / SURE)
            for alarm, hold in self._holds.items()
        )

    def _in_context(self, verdict: str) -> str:
        """What a verdict that cannot stand by itself amounts to."""
        if verdict == ANOMALY:  # of a plant that seems well: a fault just ended may still be in the windows
            return ANOMALY if self.active.isdisjoint(self._classes) else DOUBTFUL
        return verdict if verdict in self.active else ANOMALY

    def _reads(
        self, alarm: str, verdict: str, sensors: bool | None, low_water: bool | None
    ) -> tuple[bool, bool | None]:
        """Whether this hop shows the condition, and whether it shows its absence (None: it tells nothing)."""
        if alarm in (SENSOR_FAULT, LOW_WATER_TO_CARBON):
            shown = sensors if alarm == SENSOR_FAULT else low_water
            return bool(shown), None if shown is None else not shown
        if alarm == NO_DATA:
            return verdict == NO_VERDICT, verdict != NO_VERDICT
        if verdict == NO_VERDICT:
            return False, None
        if alarm == ANOMALY:  # it also ends once the trouble has a name
            return verdict == ANOMALY, verdict in self._states or verdict in self.active
        return verdict == alarm, verdict == HEALTHY

    def _diagnose(self, verdict: str) -> None:
        if verdict in self._states:
            if self.diagnosis not in self.active or (verdict != HEALTHY and self.diagnosis == ANOMALY):
                self.diagnosis = verdict
        elif (
            verdict == STOPPED
            or self._blind == self._patience
            or (verdict in self.active and self._for[verdict] == self._holds[verdict].raise_after)
        ):
            self.diagnosis = verdict
        elif self.diagnosis == STOPPED:
            self.diagnosis = NO_VERDICT
        elif verdict == DOUBTFUL and self.diagnosis == NO_VERDICT:
            self.diagnosis = ANOMALY if ANOMALY in self.active else HEALTHY
