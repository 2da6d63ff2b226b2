"""Running quantities along the time axis of [unit, time, ...] arrays, continued from a carried state."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fcwatch.arrays import Flags, Floats, Ints


def low_pass(values: Floats, decay: Floats | float, state: Floats) -> Floats:
    """y[t] = decay × y[t-1] + (1 - decay) × values[t], in log2(time) passes.

    >>> low_pass(np.ones((1, 3, 1)), 0.5, np.zeros((1, 1))).ravel().tolist()
    [0.5, 0.75, 0.875]
    """
    filtered: Floats = values * (1 - decay)
    filtered[:, 0] += decay * state
    reach = 1
    while reach < filtered.shape[1]:
        filtered[:, reach:] += decay * filtered[:, :-reach]
        decay, reach = decay * decay, reach * 2
    return filtered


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
    """The values with the carried state as one more step in front."""
    return np.concatenate([state[:, None], values], axis=1)


def by_block(values: NDArray[Any], rows: int) -> NDArray[Any]:
    """[unit, time, ...] as [unit, block, row, ...]."""
    return values.reshape(values.shape[0], values.shape[1] // rows, rows, *values.shape[2:])
