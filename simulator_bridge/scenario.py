"""What both simulated plants share: the faults and stops of a scenario, and the run that comes out."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Fault:
    """A fault that begins at `onset` and grows linearly to its full size in `ramp` seconds."""

    name: str
    onset: float  # s
    size: float | None = None  # a fraction; None is the plant's own default
    ramp: float = 0.0  # s

    def growth(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """How much of the fault is present at each time, from 0 to 1.

        >>> Fault("flooding", onset=10, ramp=20).growth(np.array([5.0, 15.0, 40.0])).tolist()
        [0.0, 0.25, 1.0]
        """
        if self.ramp == 0:
            return (times >= self.onset).astype(np.float64)
        return np.clip((times - self.onset) / self.ramp, 0.0, 1.0)


@dataclass(frozen=True)
class Stop:
    """An ordinary stop: the plant begins to shut down at `at` and to start again `duration` seconds later."""

    at: float  # s
    duration: float  # s


@dataclass(frozen=True)
class Run:
    """Simulated samples, with the signals in the order of the plant's profile."""

    times: NDArray[np.float64]  # s from the run's start
    values: NDArray[np.float64]  # [rows, signals]
    labels: NDArray[np.str_]  # the true state of each row
