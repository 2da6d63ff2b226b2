"""When the monitor steps. Each step has a fixed cost, so samples wait to share one as long as they can."""

import math

WORTH_A_STEP = 2_000  # samples, beside which its fixed cost is small
MAX_UNSTEPPED = 3_200  # samples; a longer step would hold up the intake, and take more memory
# Urgent steps are spaced: further apart while they find nothing.
IDLE_STEP, FRUITFUL_STEP = 0.034, 0.012  # seconds
SAVED_UP = 0.1  # seconds of that spacing that a calm spell earns
# The publishers of arrays already hold their samples back. While all do, idle steps are up to this share of
# that time apart.
ARRAY_SHARE, SLOWEST_STEP = 0.02, 0.2  # a share; seconds


class Pace:
    """Times are on the monotonic clock."""

    def __init__(self) -> None:
        self.next_step = 0.0
        """When urgent hops have their next turn."""
        self.overdue = False
        self._samples = 0
        self._shortest = math.inf
        self._stepped = 0.0

    def note(self, samples: int, period: float) -> None:
        """Count one message."""
        self._samples += samples
        self.overdue = self._samples >= MAX_UNSTEPPED
        if self._shortest:
            self._shortest = min(self._shortest, (samples - 1) * period)

    def is_due(self, now: float, *, urgent: bool) -> bool:
        return self._samples >= WORTH_A_STEP or (urgent and now >= self.next_step)

    def stepped(self, began: float, *, urgent: bool, fruitful: bool) -> None:
        if urgent:
            spacing = FRUITFUL_STEP if fruitful else self._idle_spacing(began - self._stepped)
            self.next_step = min(max(self.next_step, began - SAVED_UP), began) + spacing
        self._samples, self._shortest, self._stepped, self.overdue = 0, math.inf, began, False

    def _idle_spacing(self, elapsed: float) -> float:
        """Sparse arrays wait for others. Nothing waits longer than it takes to gather a step's worth."""
        gathering = elapsed * WORTH_A_STEP / max(self._samples, 1)
        return min(max(IDLE_STEP, ARRAY_SHARE * self._shortest), gathering, SLOWEST_STEP)
