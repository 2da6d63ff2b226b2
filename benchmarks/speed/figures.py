"""One measured row, and whether it meets its target."""

import statistics
from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class Figure:
    """With a `peer`, the targets are ratios to reach. Without, they are limits to stay under."""

    what: str
    ours: float
    unit: str
    must: float | None = None
    goal: float | None = None
    beside: str = ""
    peer: float | None = None
    more_is_better: bool = False
    note: str = ""

    @property
    def ratio(self):
        if self.peer is None:
            return None
        return self.ours / self.peer if self.more_is_better else self.peer / self.ours

    @property
    def verdict(self):
        if self.must is None:
            return ""
        if not self._meets(self.must):
            return "SHORT"
        return "goal met" if self.goal and self._meets(self.goal) else "met"

    def _meets(self, target):
        if self.peer is not None:
            return self.ratio >= target
        return self.ours >= target if self.more_is_better else self.ours <= target

    def as_dict(self):
        return asdict(self) | {"ratio": self.ratio, "verdict": self.verdict}

    def __str__(self):
        parts = [f"{self.what}: {number(self.ours)} {self.unit}"]
        if self.peer is not None:
            parts.append(f" beside {number(self.peer)} for {self.beside}, {self.ratio:.1f}×")
        if self.must is not None:
            parts.append(
                f" ({self.verdict}; must {self.must:g}{f', goal {self.goal:g}' if self.goal else ''})"
            )
        return "".join([*parts, f"; {self.note}" if self.note else ""])


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def medians(results):
    """The median of each field of equally long tuples."""
    return tuple(map(statistics.median, zip(*results, strict=True)))


def in_turn(jobs, repeats):
    """Run the jobs in alternation, so that a change of load falls on all. Each gives a tuple."""
    rounds = [[job() for job in jobs] for _ in range(repeats)]
    return [medians(results) for results in zip(*rounds, strict=True)]
