"""How plainly a window shows a fault that calls for a shutdown, and whether a bad sensor could feign it.

A thermocouple that drifts disagrees with its neighbours, just as one beside a leak does. So a glare that
rests on one sensor counts only if the fault is known to show first there, and that way round. Even then, it
must have come suddenly, or the rest of the plant must have moved too.
"""

from dataclasses import dataclass

import numpy as np

from fcwatch.arrays import Flags, Floats, Ints
from fcwatch.features.recipe import Spotlight
from fcwatch.features.windows import Windows

_SPOTLIT = 4.0  # about the length of a healthy window, so that the classifier cannot overlook these features
_MOVED = 2.2  # root mean square, in spreads of a healthy plant: one window in a thousand is further out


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


class Glare:
    def __init__(self, windows: Windows, fit: Spotlight, whitening: Floats) -> None:
        self._level, self._change = np.array(fit.level), np.array(fit.change)
        self._keys, self._signs = fit.keys, np.array(fit.first_signs)
        self._longest = windows.longest_shown
        # The shortest window's spread is that of any state, and the longest's that of a healthy plant.
        self._wide, self._narrow = whitening[0], whitening[self._longest]
        self._sudden = (
            1 if windows.has_reference else -1
        )  # with no reference, any change may have been sudden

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
        """The level of each [window, output] of `means`, less what a drifting sensor explains."""
        rest = suspects(means[:, self._longest], self._narrow).others @ self._narrow
        moved, level = _length(rest) > _MOVED * np.sqrt(rest.shape[1]), level.copy()
        cases = (moved, self._wide, True), (~moved, self._narrow, change[~moved] > self._sudden)
        for chosen, whitening, confirmed in cases:
            suspect = suspects(means[chosen, 0], whitening)
            known = self._signs[suspect.outputs] == np.sign(suspect.errors)
            dimmed = np.minimum(level[chosen], _length(suspect.others @ self._level))
            level[chosen] = np.where(known & confirmed, level[chosen], dimmed)
        return level
