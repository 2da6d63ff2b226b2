"""How much of a log was judged and, where little was, why."""

from collections import Counter
from itertools import pairwise

import numpy as np

from fcwatch.arrays import Floats, Labels
from fcwatch.features.sensors import valid_ranges
from fcwatch.profile import NO_VERDICT, STOPPED, Profile

_SLOWEST = 2  # periods between rows; beyond this, windows stay too empty to judge
_NAMED = 5


def stretches_of(labels: Labels) -> list[tuple[int, int]]:
    """The start and end of each unbroken run of one label.

    >>> stretches_of(np.array(["a", "a", "b"]))
    [(0, 2), (2, 3)]
    """
    edges = [0, *(np.flatnonzero(labels[1:] != labels[:-1]) + 1).tolist(), len(labels)]
    return list(pairwise(edges)) if len(labels) else []


def usual_step(times: Floats) -> float:
    return float(np.median(np.diff(times))) if len(times) > 1 else 0.0


def period_problem(profile: Profile, step: float) -> str | None:
    """Why rows that lie `step` seconds apart cannot fill the profile's windows."""
    if step <= _SLOWEST * profile.period:
        return None
    return (
        f"its rows are {step:g} s apart, and {profile.name} needs one every {profile.period:g} s; "
        "give --time-unit if the times were misread, or train from a profile with this log's period"
    )


class Tally:
    def __init__(self, profile: Profile) -> None:
        self.diagnoses: Counter[str] = Counter()
        self.first, self.last = np.inf, -np.inf
        self._profile = profile
        self._steps: Counter[float] = Counter()
        self._valid = np.zeros(len(profile.signals), dtype=np.int64)

    def add(self, times: Floats, values: Floats, diagnoses: Labels) -> None:
        for start, end in stretches_of(diagnoses):
            self.diagnoses[str(diagnoses[start])] += end - start
        self.first, self.last = min(self.first, float(times.min())), max(self.last, float(times.max()))
        self._steps[float(f"{usual_step(times):.3g}")] += len(times)
        low, high = valid_ranges(self._profile)
        self._valid += ((values >= low) & (values <= high)).sum(axis=0)

    @property
    def rows(self) -> int:
        return self.diagnoses.total()

    def shares(self) -> str:
        return ", ".join(f"{name} {rows / self.rows:.1%}" for name, rows in self.diagnoses.most_common())

    @property
    def unjudged(self) -> bool:
        """No row has a verdict, and that is not because the plant stood still."""
        return set(self.diagnoses) <= {NO_VERDICT, STOPPED} and self.diagnoses[NO_VERDICT] > self.rows / 2

    def blindness(self) -> str | None:
        """What kept most of the log from being judged, if anything did."""
        if (blind := self.diagnoses[NO_VERDICT] / self.rows) > 0.5:
            return f"no verdict on {'any' if self.unjudged else f'{blind:.0%}'} of it: {self._cause()}"
        if set(self.diagnoses) <= {NO_VERDICT, STOPPED}:
            limits = " or ".join(f"{name} above {value:g}" for name, value in self._profile.running.items())
            return f"the plant is never judged while running ({limits}); if it did run, check those units"
        return None

    def _cause(self) -> str:
        profile = self._profile
        if problem := period_problem(profile, self._steps.most_common(1)[0][0]):
            return problem
        lost = [
            name for name, valid in zip(profile.signals, self._valid, strict=True) if valid < self.rows / 2
        ]
        if lost:
            named = ", ".join(lost[:_NAMED]) + (f" and {len(lost) - _NAMED} more" if lost[_NAMED:] else "")
            return (
                f"readings of {named} are mostly missing or out of range; check the columns and their units"
            )
        needed = profile.settle + max(profile.long_windows, default=profile.window_hops * profile.hop_seconds)
        if (seconds := self.last - self.first) < 2 * needed:
            return (
                f"it covers only {seconds:g} s, and the windows take up to {needed:g} s to fill; "
                "give a longer log, or --time-unit if the times were misread"
            )
        return "gaps in time or failed sensors keep the windows from filling; check the export"
