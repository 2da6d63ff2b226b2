"""How plainly a window shows a fault that calls for a shutdown, and whether a bad sensor could feign it.

A thermocouple that drifts disagrees with its neighbours, just as one beside a leak does. So a glare that
rests on one sensor counts only if the fault is known to show first there, and that way round. Even then, it
must have come suddenly, or the rest of the plant must have moved too.

A wrong flow or current meter moves the baseline of every output, and a little of that falls in the
spotlight. So the further off the other outputs are, the more glare it takes.
"""

from dataclasses import dataclass

import numpy as np

from fcwatch.arrays import Flags, Floats, Ints
from fcwatch.features.recipe import Spotlight
from fcwatch.features.windows import Windows

_SPOTLIT = 4.0  # about the length of a healthy window, so that the classifier cannot overlook these features
_MOVED = 2.2  # root mean square, in spreads of a healthy plant: one window in a thousand is further out
_STRAY, _MOST_STRAY = 0.5, 3.0  # glare from a wrong meter: for each unit of clutter, and if it is off by half
_ABRUPT = 2.0  # a change of load under a wrong meter can pass the limit of 1, but not by much


@dataclass(slots=True)
class Suspects:
    """For each window, the sensor whose error alone would best explain it."""

    outputs: Ints
    errors: Floats
    others: Floats
    """[..., output]: the residuals without that error."""


def suspects(residuals: Floats, whitening: Floats) -> Suspects:
    precision = whitening @ whitening.T
    errors = residuals @ precision / precision.diagonal()
    outputs = (errors**2 * precision.diagonal()).argmax(axis=-1)
    errors *= outputs[..., None] == np.arange(len(precision))
    return Suspects(outputs, errors.sum(axis=-1), residuals - errors)


def _length(vectors: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.vecdot(vectors, vectors))
    return lengths


def _spread(vectors: Floats) -> Floats:
    """The root mean square."""
    spreads: Floats = _length(vectors) / np.sqrt(vectors.shape[-1])
    return spreads


class Glare:
    def __init__(self, windows: Windows, fit: Spotlight, whitening: Floats) -> None:
        self._level, self._change = np.array(fit.level), np.array(fit.change)
        self._keys, self._signs = fit.keys, np.array(fit.first_signs)
        self._longest = windows.longest_shown
        # The shortest window's spread is that of any state, and the longest's that of a healthy plant.
        self._wide, self._narrow = whitening[0], whitening[self._longest]
        # With no reference, any change may have been sudden.
        self._sudden = 1 if windows.has_reference else -1

    def measure(self, means: Floats, usable: Flags) -> tuple[Floats, Floats]:
        """`Features.glare`, and the classifier's features, from [unit, block, window, output] means."""
        scores = means[:, :, 0] @ self._level, means[:, :, -1] @ self._change
        glare = np.stack([*map(_length, scores)], axis=2)
        # A stand-in can hide a fault, but not invent one.
        lost = ~usable[..., self._keys].all(axis=2)
        bright = glare[..., 0] > 1
        features = np.concatenate([*map(np.arcsinh, scores), (lost & ~bright)[..., None]], axis=2)
        if bright.any():
            glare[bright, 0] = self._believed(means[bright], *glare[bright].T)
        glare[lost & (glare[..., 0] <= 1)] = np.nan
        return glare, _SPOTLIT * features

    def _believed(self, means: Floats, level: Floats, change: Floats) -> Floats:
        """The level of each [window, output] of `means`, less what a wrong sensor explains."""
        rest = suspects(means[:, self._longest], self._narrow).others @ self._narrow
        moved, level = _spread(rest) > _MOVED, level.copy()
        cases = (moved, self._wide, True), (~moved, self._narrow, change[~moved] > self._sudden)
        for chosen, whitening, confirmed in cases:
            suspect = suspects(means[chosen, 0], whitening)
            known = self._signs[suspect.outputs] == np.sign(suspect.errors)
            dimmed = np.minimum(level[chosen], _length(suspect.others @ self._level))
            level[chosen] = np.where(known & confirmed, level[chosen], dimmed)
        stray = np.minimum(_STRAY * self._clutter(means, change), _MOST_STRAY)
        return np.where(level > stray, level, np.minimum(level, 1))

    def _clutter(self, means: Floats, change: Floats) -> Floats:
        """How far off the outputs are, all but the worst, in spreads of any state.

        A sudden glare is compared only with what came with it, so that a unit's own oddness cannot hide it.
        """
        residuals = np.where((change > _ABRUPT)[:, None], means[:, -1], means[:, 0])
        return _spread(suspects(residuals, self._wide).others @ self._wide)
