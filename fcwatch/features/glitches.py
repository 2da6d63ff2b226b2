"""Follows a signal that has jumped alone, to tell a glitch from a step: only a glitch soon jumps back.

Changes are in units of each signal's jump limit, and arrays are [unit, row, signal].
"""

import numpy as np

from fcwatch.arrays import Flags, Floats, Ints

_NEAR = 0.5  # of the jump limit: this close to where it left, a signal is back


def no_glitches(signals: int) -> Floats:
    """One unit's state: each signal's distance from where it left, and the rows left to follow it."""
    return np.zeros((2, signals))


def follow_glitches(changes: Floats, jumps: Flags, state: Floats, longest: int) -> tuple[Flags, Ints, Floats]:
    """The readings that are away after one of the `jumps`, each glitch's width where it ends, and the state.

    >>> changes = np.array([0, 3, 0, -3, 0, 3, 0, 0, 0, 0.0])[None, :, None]
    >>> away, widths, _ = follow_glitches(changes, changes != 0, no_glitches(1)[None], 3)
    >>> np.flatnonzero(away).tolist(), widths.ravel().tolist()
    ([1, 2, 5, 6, 7], [0, 0, 0, 2, 0, 0, 0, 0, 0, 0])
    """
    away, widths, state = np.zeros_like(jumps), np.zeros_like(jumps, dtype=np.int64), state.copy()
    rows = changes.shape[1]
    for unit, signal in zip(*(jumps.any(axis=1) | (state[:, 1] > 0)).nonzero(), strict=True):
        starts = iter(np.flatnonzero(jumps[unit, :, signal]).tolist())
        (distance, left), row = state[unit, :, signal].tolist(), 0
        while row < rows:
            if left:
                change = changes.item(unit, row, signal)
                if jumps[unit, row, signal] and change * distance < 0:
                    widths[unit, row, signal] = longest - left + 1
                distance += change
                left = left - 1 if abs(distance) > _NEAR else 0
            elif (row := next((start for start in starts if start >= row), rows)) < rows:
                distance, left = changes.item(unit, row, signal), longest
            else:
                break
            away[unit, row, signal] = left > 0
            row += 1
        state[unit, :, signal] = distance, left
    return away, widths, state
