"""Running quantities along the time axis of [unit, time, ...] arrays, continued from a carried state."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fcwatch.arrays import Flags, Floats, Ints

_WIDEST = 400.0  # the natural logarithm of the largest factor by which values may be scaled up
_LONGEST = 1024  # steps in one piece
_MANY_UNITS = 10


def low_pass(values: Floats, decay: Floats | float, state: Floats) -> Floats:
    """y[t] = decay × y[t-1] + (1 - decay) × values[t], which is a cumulative sum of values[t] / decay^t.

    >>> low_pass(np.ones((1, 3, 1)), 0.5, np.zeros((1, 1))).round(9).ravel().tolist()
    [0.5, 0.75, 0.875]
    """
    gains, powers = _powers(np.asarray(decay).tobytes())
    pieces = []
    for start in range(0, values.shape[1], len(powers)):
        piece = values[:, start : start + len(powers)]
        sums = piece * gains[: piece.shape[1]]
        sums[:, 0] += decay * state
        np.add.accumulate(sums, axis=1, out=sums)
        sums *= powers[: piece.shape[1]]
        pieces.append(sums)
        state = sums[:, -1]
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=1)


@lru_cache(maxsize=16)
def _powers(decays: bytes) -> tuple[Floats, Floats]:
    """(1 - decay) / decay^t and decay^t, as [t, column], for as many steps as floats can span."""
    decay = np.maximum(np.frombuffer(decays), 1e-20)
    steps = int(_WIDEST / max(-np.log(decay.min(initial=1.0)), _WIDEST / _LONGEST))
    powers: Floats = decay ** np.arange(steps, dtype=np.float64)[:, None]
    return (1 - decay) / powers, powers


def running_sum(values: Floats) -> Floats:
    """The cumulative sum along the first axis, in place.

    >>> running_sum(np.ones((3, 1))).ravel().tolist()
    [1.0, 2.0, 3.0]
    """
    if values[0].size < 200:
        return values.cumsum(axis=0, out=values)
    for step in range(1, len(values)):  # cumsum walks one column at a time, which is slower for wide rows
        values[step] += values[step - 1]
    return values


def since(events: Flags, state: Ints) -> Ints:
    """Steps since the last event, given that count just before the first step.

    >>> since(np.array([[False, True, False, False]]), np.array([4])).tolist()
    [[5, 0, 1, 2]]
    """
    if events.shape[1] == 1:
        return np.where(events, 0, state[:, None] + 1)
    steps = np.arange(events.shape[1]).reshape(-1, *[1] * (events.ndim - 2))
    counts: Ints = steps - np.maximum.accumulate(np.where(events, steps, -1 - state[:, None]), axis=1)
    return counts


def hold_last(values: Floats) -> Floats:
    """Replace each NaN by the last number before it, where there is one."""
    steps = np.arange(values.shape[1])[:, None]
    return np.take_along_axis(values, np.maximum.accumulate(np.where(np.isnan(values), 0, steps), axis=1), 1)


def after(state: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
    """The values with the carried state as one more step in front, in the same order in memory."""
    joined = np.empty_like(values, shape=(len(values), 1 + values.shape[1], *values.shape[2:]))
    joined[:, 0], joined[:, 1:] = state, values
    return joined


def signals_outermost(values: Floats) -> Floats:
    """The same [unit, time, signal] values, laid out so that numpy's innermost loops are long."""
    if len(values) >= _MANY_UNITS:
        return np.asfortranarray(values)
    return values.transpose(2, 0, 1).copy().transpose(1, 2, 0)


def by_block(values: NDArray[Any], rows: int) -> NDArray[Any]:
    """[unit, time, ...] as [unit, block, row, ...]."""
    return values.reshape(values.shape[0], values.shape[1] // rows, rows, *values.shape[2:])
