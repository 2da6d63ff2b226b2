"""Chooses each alarm's threshold and hold on validation runs: the fastest that stays quiet, with a margin."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from agent.core.caution import may_shut_down
from agent.core.holds import SURE, conviction
from agent.core.opinion import Opinion
from fcwatch.arrays import Flags, Floats, Ints, Labels
from fcwatch.features.windows import Windows
from fcwatch.model import Card
from fcwatch.profile import (
    ANOMALY,
    HEALTHY,
    LOW_WATER_TO_CARBON,
    NO_DATA,
    SENSOR_FAULT,
    SHUT_DOWN,
    AlarmSettings,
    Profile,
)
from trainer.extremes import rare_level

_PROBABILITIES = (0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99)
# The least of them for a shutdown, or for a fault with a look-alike, where training saw enough faults to be
# that sure.
_GRAVE = 0.7
_NOVELTIES = 1.05 ** np.arange(3, 80)
# The false alarms a day that each limit aims for. Half of a PEMFC's validation is under drift, and some at
# loads far from the usual, so an ordinary plant has fewer.
_FALSE_FAULTS, _FALSE_CHANGES = 2.0, 0.3
_LEAST_HOLD = 2  # hops
_HEALTHY_MARGIN = 1.2  # validation has few of the moments that strain it, such as the end of a start-up
# Where slight oddness is caught over time, the quick limits leave this room for an unusual step of an input.
_STEP_MARGIN = 1.25
_RELEASE = 0.7  # of those wider limits, so that a plant near them does not come and go
_HOLD_MARGIN = 1.5  # times the longest false run in validation, after excusing one for each whole day of it


@dataclass(frozen=True)
class Judged:
    """The ready windows of a validation stretch, as the graph sees them. Arrays are [window]."""

    labels: Labels
    teaching: Flags
    """The label is certain."""
    quiet: Flags
    """The label is a state, not a fault."""
    best: Labels
    opinion: Opinion

    @property
    def untroubled(self) -> Flags:
        """Certainly well, with no fault before it whose echo could still be in the windows."""
        return np.asarray(np.logical_and.accumulate(self.quiet) & self.teaching)


def _count(weights: Ints) -> Floats:
    """The agent's hold counter in hops, without its cap."""
    walk = np.where(weights > 0, weights / SURE, -1.0).cumsum()
    counts: Floats = walk - np.minimum(np.minimum.accumulate(walk), 0)
    return counts


def rule_settings(profile: Profile) -> dict[str, AlarmSettings]:
    """Holds of the alarms that follow from rules, which need no tuning."""
    window = profile.window_hops * profile.hop_seconds
    warm_up = profile.settle + max(profile.long_windows, default=window)
    settings = {
        SENSOR_FAULT: AlarmSettings(raise_after=window, clear_after=10 * window),
        NO_DATA: AlarmSettings(raise_after=max(2 * warm_up, 20 * window), clear_after=window),
    }
    if profile.water_to_carbon:
        settings[LOW_WATER_TO_CARBON] = AlarmSettings(
            raise_after=3 * window, clear_after=6 * window, threshold=2.0
        )
    return settings


def tune(card: Card, stretches: list[Judged]) -> Card:
    """The card with its thresholds and holds."""
    profile = card.profile
    hop, window = profile.hop_seconds, profile.window_hops
    patience = 4 * window
    days = sum(part.untroubled.sum() for part in stretches) * hop / 86_400
    excused = min(int(days), len(stretches) // 100)

    # Faults and start-ups range widely. Healthy gets its own limit, or an untrained fault would pass for it.
    novelty = _novelty_limit([p.teaching for p in stretches], patience // 2, excused, stretches)
    settled = [p.untroubled & p.opinion.trusted & (p.best == HEALTHY) for p in stretches]
    # Logs show too little of how a real plant drifts, and signatures allow for drift in their own way.
    lingers = card.origin == "simulator" and not card.recipe.signatures
    room = _STEP_MARGIN if lingers else 1
    healthy = min(
        room * _HEALTHY_MARGIN * _novelty_limit(settled, patience // 2, excused, stretches), novelty
    )
    settings = {
        ANOMALY: AlarmSettings(raise_after=patience * hop, clear_after=5 * window * hop, threshold=novelty)
    }

    def rare(series: Iterable[Floats], hops: int, daily: float) -> float | None:
        """In steady watching: validation starts afresh far more often than a gateway does."""
        history = Windows(profile).history
        runs = [np.where(p.untroubled, run, 0)[history:] for p, run in zip(stretches, series, strict=True)]
        return rare_level(runs, hops, daily * days)

    strength = None
    if card.recipe.signatures:
        strength = rare((p.opinion.strength for p in stretches), _LEAST_HOLD, _FALSE_FAULTS)
    changes = (p.opinion.change * ((p.best == HEALTHY) & p.opinion.trusted) for p in stretches)
    change = rare(changes, patience // 2, _FALSE_CHANGES)
    for fault in (name for name in card.classes if name not in profile.states):
        # A false shutdown costs days: it takes more than one window's evidence, and none is excused.
        stops = profile.rule(fault).action.type == SHUT_DOWN
        holds = range(window + 1 if stops else _LEAST_HOLD, 10 * window)
        trial = _Trial(fault, stops, novelty, strength, holds, 0 if stops else excused)
        doubted = card.origin == "simulator" and (stops or _has_look_alike(fault, patience, stretches))
        _, hold, threshold = min(
            _try(trial, threshold, stretches) for threshold in _PROBABILITIES if threshold >= _GRAVE * doubted
        )
        settings[fault] = AlarmSettings(
            raise_after=hold * hop, clear_after=5 * window * hop, threshold=threshold
        )
    return replace(
        card,
        settings=settings | rule_settings(profile),
        strictness={HEALTHY: healthy / novelty},
        least_strength=strength or 0,
        lingering=1 / novelty if lingers else None,  # a novelty of 1 is the edge of the class
        release=_RELEASE if lingers else 1.0,
        change_limit=change and room * change,
    )


def _has_look_alike(fault: str, hops: int, stretches: list[Judged]) -> bool:
    """Whether some other fault passes for this one for `hops`."""
    mistaken = (
        (p.best == fault) & p.teaching & ~p.quiet & ~np.maximum.accumulate(p.labels == fault)
        for p in stretches
    )
    return any(_count(SURE * windows).max() >= hops for windows in mistaken)


def _novelty_limit(chosen: list[Flags], hops: int, excused: int, stretches: list[Judged]) -> float:
    """The least limit that the chosen windows pass for at most `hops`, but for a rare fault at its edge."""

    def is_quiet(limit: float) -> bool:
        every, well = [], []
        for part, windows in zip(stretches, chosen, strict=True):
            novel = SURE * ((part.opinion.novelty > limit) & windows)
            every.append(_count(novel).max())
            well.append(_count(novel * part.untroubled).max())
        return bool(max(sorted(well)[-1 - excused], np.quantile(every, 0.98)) <= hops)

    return float(_NOVELTIES[min(bisect_left(_NOVELTIES, True, key=is_quiet), len(_NOVELTIES) - 1)])


@dataclass(frozen=True)
class _Trial:
    fault: str
    stops: bool
    novelty: float
    least_strength: float | None
    """Where there is one, it keeps a well plant quiet, and the hold need only tell the faults apart."""
    holds: range
    excused: int


def _try(trial: _Trial, threshold: float, stretches: list[Judged]) -> tuple[float, int, float]:
    """The mean delay in hops, the hold that this threshold needs, and the threshold."""
    shown = [
        conviction(p.opinion.chance, threshold)
        * ((p.best == trial.fault) & (may_shut_down(p.opinion, False) if trial.stops else True))
        * ((p.opinion.novelty <= trial.novelty) & (p.opinion.strength >= (trial.least_strength or 0)))
        for p in stretches
    ]
    quiet, confused = [0.0], [0.0]
    for part, weights in zip(stretches, shown, strict=True):
        wrong = weights * (part.teaching & ~np.maximum.accumulate(part.labels == trial.fault))
        quiet.append(0 if trial.least_strength else _count(wrong * part.quiet).max())
        confused.append(_count(wrong).max())
    # Seldom an alarm on a well plant, or one fault for another, as some pairs cannot be told apart.
    mistaken = np.quantile(confused, 0.98 if trial.stops else 0.96)
    longest = max(_HOLD_MARGIN * sorted(quiet)[-1 - trial.excused], mistaken)
    hold = int(np.clip(longest + 1, trial.holds.start, trial.holds.stop))
    delays = [0.0]
    for part, weights in zip(stretches, shown, strict=True):
        raised = _count(weights[part.labels == trial.fault]) >= hold
        if len(raised):
            delays.append(min(int(raised.argmax()) if raised.any() else np.inf, 2 * trial.holds.stop))
    return float(np.mean(delays)) + max(longest - trial.holds.stop, 0), hold, threshold
