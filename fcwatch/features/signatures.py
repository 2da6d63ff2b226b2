"""How well each fault's known signature explains a window, once slow drift is allowed for.

At load x, a fault of size a and drifts d (ambient air, stack temperature) give the residual
r = a·f(x) + D(x)·d + noise. Least squares over a window, with d ~ N(0, I) integrated out, gives each fault
a z-score that is as noisy at one load as at another. Two faults that look alike at one load come apart as
soon as the load moves. The sums that this needs are additive, so windows hold them beside the residuals.
"""

from dataclasses import dataclass

import numpy as np

from fcwatch.arrays import Flags, Floats
from fcwatch.features.recipe import SignatureFit

_FAULTY_REFERENCE = 10  # a z-score
_PLAIN = 10  # a z-score
_EARLIER = 1.15
_NOISE_ALLOWANCE = 1.2  # times the noise's expected energy
# What a signature may leave unexplained, as a share of its score: at the size at which it was studied, and
# more for each multiple of that size, as no fault is linear.
_MISFIT, _MISFIT_BY_SIZE = 0.04, 0.05


@dataclass(slots=True)
class Matches:
    """Every array is [unit, block, ...]."""

    features: Floats
    strength: Floats
    """The highest score of any fault in any window."""
    sound: Flags
    """The reference is not itself faulty, and so tells the drift."""
    misfit: Flags
    """A lasting fault that follows the load as no known fault does."""


def unrest(variables: Floats, inputs: int) -> Floats:
    """How far the inputs are from their lagged copies. A step's exact time is lost between two samples,
    so the baseline is less sure until the plant has caught up."""
    gaps = variables.reshape(*variables.shape[:-1], -1, inputs) - variables[..., None, :inputs]
    squares: Floats = (gaps * gaps).sum(axis=(-2, -1))
    return squares


class Signatures:
    def __init__(self, fit: SignatureFit) -> None:
        self._noise = np.array(fit.noise_whitening)
        self._shapes = np.array(fit.shapes)
        self._stirring = np.array(fit.stirring)
        self._drifts = fit.drifts
        self._causes = self._shapes.shape[1] // len(self._noise)
        self.faults = self._causes - self._drifts
        self.width = self._drifts * (self._causes + 1) + 2 * self.faults + 1

    def products(self, terms: Floats, residuals: Floats, moving: Floats) -> Floats:
        """Each block's share of the normal equations: r·r, the drifts' rows, and each fault's f·r and f·f.

        Blocks are the last axis of all, which lets numpy work through them in one sweep.
        """
        vectors = np.empty((self._causes + 1, *residuals.shape))
        np.matmul(self._shapes.T, terms, out=vectors[:-1].reshape(-1, len(moving)))
        np.matmul(self._noise.T, residuals, out=vectors[-1])
        vectors *= 1 / np.sqrt(1 + self._stirring[:, None] * moving)
        drifts, faults = vectors[: self._drifts], vectors[self._drifts : -1]
        rows = np.einsum("don,con->dcn", drifts, vectors).reshape(-1, len(moving))
        fit, energy = np.einsum("fon,on->fn", faults, vectors[-1]), np.einsum("fon,fon->fn", faults, faults)
        return np.concatenate([np.einsum("on,on->n", vectors[-1], vectors[-1])[None], rows, fit, energy])

    def match(self, sums: Floats, longest: int) -> Matches:
        """Judge `products` summed over [unit, block, span]. The longest window has `longest` blocks.

        A fault's features are its size and score in the shortest window, its best score in any window, the
        same with the drift of the reference taken as known, how far it trails the fault that fits best, and
        how much drift the longest window needs beside it.
        """
        fit, energy, drift_gain = self._without_drift(sums)
        scores = fit / np.sqrt(energy)
        plain = sums.shape[2] - 1
        sound = scores[:, plain].max(axis=0) < _FAULTY_REFERENCE
        compared = np.where(sound, scores[:, plain + 1 :], scores[:, : plain - 1])
        # Look-alike faults are compared in the longest window that began after the fault did: one that
        # has gathered clearly less of the fault than the next longer window has.
        gathered = np.maximum(fit[:, :plain] * (scores[:, :1] == scores[:, :1].max(axis=0)), 0).sum(axis=0)
        inside = np.logical_and.accumulate(gathered[1:] > _EARLIER * gathered[:-1], axis=0).sum(axis=0)
        power = np.maximum(scores[:, np.maximum(inside - 1, 0), np.arange(len(inside))], 0) ** 2
        behind = np.sqrt(power.max(axis=0) - power) * (inside > 0)
        best = scores[:, :plain].max(axis=1), compared.max(axis=1)
        alone = sums[:, :, plain - 1, -2 * self.faults :].reshape(-1, 2, self.faults).T
        together = drift_gain[plain - 1] + scores[:, plain - 1] ** 2
        drift = np.sqrt(np.abs(together - np.maximum(alone[:, 0], 0) ** 2 / (np.abs(alone[:, 1]) + 1e-6)))
        # Beyond _PLAIN a score says nothing new, and the kernel's resolution is better spent below it.
        graded = np.concatenate([compared[:, 0], *best, drift / 2]).clip(0, _PLAIN) / 2.5
        parts = np.concatenate(
            [np.arcsinh(fit[:, 0] / energy[:, 0]), np.arcsinh(behind / 3), graded, inside[None] / 3]
        )
        leader = scores[:, plain - 1].argmax(axis=0), plain - 1, np.arange(len(inside))
        noise = _NOISE_ALLOWANCE * longest * len(self._noise)
        left = sums[:, :, plain - 1, 0].ravel() - together[leader[0], leader[2]] - noise
        sizes = (fit / energy)[leader[0], :, leader[2]].T
        allowed = (scores[leader] + _PLAIN) * (_MISFIT + _MISFIT_BY_SIZE * np.abs(sizes[plain - 1] - 1))
        # The fault fills the longest window: it was there before, and it still is.
        lasting = (
            ~sound & (2 * fit[leader[0], plain, leader[2]] > fit[leader]) & (3 * sizes[0] > sizes[plain - 1])
        )
        results = np.maximum(*best).max(axis=0), sound, lasting & (left > allowed**2)
        shape = sums.shape[:2]
        return Matches(parts.T.reshape(*shape, -1), *(result.reshape(shape) for result in results))

    def _without_drift(self, sums: Floats) -> tuple[Floats, Floats, Floats]:
        """Each fault's f·r and f·f with the drift eliminated, as [fault, view, unit × block], and the
        squared score of the drift itself.

        The views are the spans, the reference last; then all but the longest again, given the reference.
        """
        drifts, faults, again = self._drifts, self.faults, sums.shape[2] - 2
        columns = sums.transpose(3, 2, 0, 1)[1:].reshape(self.width - 1, sums.shape[2], -1)
        columns = np.concatenate([columns, columns[:, :again]], axis=1)
        rows = columns[: -2 * faults].reshape(drifts, self._causes + 1, *columns.shape[1:])
        fit, energy = columns[-2 * faults : -faults], columns[-faults:]
        rows[:, :drifts, -again:] += rows[:, :drifts, -again - 1, None]
        rows[:, -1, -again:] += rows[:, -1, -again - 1, None]
        gain = np.zeros(columns.shape[1:])
        for drift in range(drifts):  # Gaussian elimination; the 1 is the drift's prior
            row = rows[drift]
            scaled = row / (row[drift] + 1)
            gain += row[-1] * scaled[-1]
            fit -= row[drifts:-1] * scaled[-1]
            energy -= row[drifts:-1] * scaled[drifts:-1]
            rows[drift + 1 :] -= row[drift + 1 : drifts, None] * scaled
        return fit, np.abs(energy) + 1e-6, gain
