"""Chooses each alarm's threshold and hold on validation runs: the fastest that stays quiet, with a margin."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from agent.core.holds import SURE, conviction
from fcwatch.arrays import Flags, Floats, Ints, Labels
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

_PROBABILITIES = (0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99)
_NOVELTIES = 1.05 ** np.arange(3, 80)
_HOLD_MARGIN = 1.5  # times the longest false run in validation, after excusing one for each whole day of it


@dataclass(frozen=True)
class Judged:
    """A validation stretch as the graph sees it. Arrays are [block]."""

    labels: Labels
    teaching: Flags
    """The label is certain, and the window is ready."""
    quiet: Flags
    """The label is a state, not a fault."""
    best: Labels
    """The likeliest class; empty where the window is not ready."""
    chance: Floats
    novelty: Floats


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


def tune(
    profile: Profile, classes: tuple[str, ...], stretches: list[Judged]
) -> tuple[dict[str, AlarmSettings], dict[str, float]]:
    """Each alarm's settings, and the share of the `anomaly` threshold that holds for a healthy plant."""
    hop, window = profile.hop_seconds, profile.window_hops
    patience = 4 * window
    days = min(
        sum((part.quiet & part.teaching).sum() for part in stretches) * hop // 86_400, len(stretches) // 100
    )

    def strangest(limit: float, names: tuple[str, ...]) -> float:
        """The longest run of novel hops, but for the rare fault that lies at the edge of its class."""
        novel = [
            SURE * ((part.novelty > limit) & part.teaching & np.isin(part.best, names)) for part in stretches
        ]
        before_faults = (np.logical_and.accumulate(part.quiet | ~part.teaching) for part in stretches)
        quiet = sorted(
            _count(weights * well).max() for weights, well in zip(novel, before_faults, strict=True)
        )
        if names == (HEALTHY,):
            return float(quiet[-1 - int(days)])
        return float(
            max(quiet[-1 - int(days)], np.quantile([_count(weights).max() for weights in novel], 0.98))
        )

    def least_limit(names: tuple[str, ...]) -> float:
        index = bisect_left(_NOVELTIES, True, key=lambda limit: strangest(limit, names) <= patience / 2)
        return float(_NOVELTIES[min(index, len(_NOVELTIES) - 1)])

    # Faults and start-ups range widely. Healthy gets its own limit, or an untrained fault would pass for it.
    novelty, healthy = least_limit(classes), least_limit((HEALTHY,))
    settings = {
        ANOMALY: AlarmSettings(raise_after=patience * hop, clear_after=5 * window * hop, threshold=novelty)
    }
    for fault in classes:
        if fault not in profile.states:
            # A false shutdown costs days: it takes more than one window's evidence, and none is excused.
            stops = profile.rule(fault).action.type == SHUT_DOWN
            least, excused = (window + 1, 0) if stops else (2, int(days))
            _, hold, threshold = min(
                _try(fault, threshold, novelty, least, 10 * window, excused, stretches)
                for threshold in _PROBABILITIES
            )
            settings[fault] = AlarmSettings(
                raise_after=hold * hop, clear_after=5 * window * hop, threshold=threshold
            )
    return settings | rule_settings(profile), {HEALTHY: healthy / novelty}


def _try(
    fault: str, threshold: float, novelty: float, least: int, most: int, excused: int, stretches: list[Judged]
) -> tuple[float, int, float]:
    """The mean delay in hops, the hold that this threshold needs, and the threshold."""
    shown = [
        conviction(part.chance, threshold) * ((part.best == fault) & (part.novelty <= novelty))
        for part in stretches
    ]
    quiet, confused = [0.0], [0.0]
    for part, weights in zip(stretches, shown, strict=True):
        wrong = weights * (part.teaching & ~np.maximum.accumulate(part.labels == fault))
        quiet.append(_count(wrong * part.quiet).max())
        confused.append(_count(wrong).max())
    # Seldom an alarm on a well plant, or one fault for another, as some pairs cannot be told apart.
    longest = max(_HOLD_MARGIN * sorted(quiet)[-1 - excused], np.quantile(confused, 0.98))
    hold = int(np.clip(longest + 1, least, most))
    delays = [0.0]
    for part, weights in zip(stretches, shown, strict=True):
        raised = _count(weights[part.labels == fault]) >= hold
        if len(raised):
            delays.append(min(int(raised.argmax()) if raised.any() else np.inf, 2 * most))
    return float(np.mean(delays)) + max(longest - most, 0), hold, threshold
