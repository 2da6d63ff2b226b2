"""How high a well plant's score climbs more rarely than validation can show: peaks over a threshold."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fcwatch.arrays import Floats

_PEAKS, _FEWEST_PEAKS = 60, 15


def rare_level(runs: list[Floats], hops: int, expected: float) -> float | None:
    """The level that `expected` of these runs would stay above for `hops`; None if too few have a peak.

    The squares of a z-score's highest peaks fall off exponentially. Their median gives the rate, so that one
    or two odd runs do not set the level, as they would set the maximum.
    """
    peaks = np.sort([sliding_window_view(run, hops).min(axis=1).max() for run in runs if len(run) >= hops])
    squares = peaks[peaks > 0] ** 2
    squares = squares[-min(_PEAKS, len(squares) // 2) - 1 :]
    if len(squares) < _FEWEST_PEAKS:
        return None
    scale = np.median(squares[1:] - squares[0]) / np.log(2)
    return float(np.sqrt(squares[0] + scale * np.log(max(len(squares) / expected, 1))))
