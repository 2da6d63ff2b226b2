"""How well each fault's known signature explains a window, once slow drift is allowed for.

At load x, a fault of size a and drifts d (ambient air, stack temperature) give the residual
r = a·f(x) + D(x)·d + noise. Least squares over a window, with d ~ N(0, I) integrated out, gives each fault
a z-score that is as noisy at one load as at another. Two faults that look alike at one load come apart as
soon as the load moves. The sums that this needs are additive, so windows hold them beside the residuals.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fcwatch.arrays import Flags, Floats, Ints
from fcwatch.features.recipe import SignatureFit

_FAULTY_REFERENCE = 10  # a z-score
_SUSPECT_REFERENCE = 3  # a z-score
_PLAIN = 10  # a z-score
_EARLIER = 1.15
_MODEL_ERROR = 0.06  # of the size at which a fault was studied: what no length of window averages away
# Added to the squared score of a fault whose onset was not seen, as prior odds are. Just after a start, a
# fault may have come at any time while the unit was not watched. Once the reference has filled, such a score
# is the one that an unusual drift can imitate for hours.
_FILLED, _UNSEEN_ONSET = (0.2, 0.7), (8.0, -8.0)
_NOISE_ALLOWANCE = 1.2  # times the noise's expected energy
# What a signature may leave unexplained, as a share of its score: at the size at which it was studied, and
# more for each multiple of that size, as no fault is linear.
_MISFIT, _MISFIT_BY_SIZE = 0.04, 0.05


@dataclass(slots=True)
class Matches:
    """Every array is [unit, block, ...]."""

    features: Floats
    strength: Floats
    """Any fault's highest z-score in any window."""
    change: Floats
    """The whitened outputs' means over the next longest window, less the drift that the reference had.
    Zero if the reference shows any sign of a known fault, whose end is no novelty."""
    misfit: Flags
    """A lasting fault that follows the load as no known fault does."""


@dataclass(slots=True)
class _Fits:
    """Every array is [fault, view, unit × block]. The views are the windows from the shortest, the
    reference, and then all windows but the longest again, with the reference's drift taken as known."""

    fit: Floats
    energy: Floats
    scores: Floats
    reference: int
    """Its index among the views."""


def unrest(variables: Floats, inputs: int) -> Floats:
    """How far the inputs are from their lagged copies. A step's exact time is lost between two samples,
    so the baseline is less sure until the plant has caught up."""
    copies = variables.shape[-1] // max(inputs, 1)
    gaps = variables.reshape(*variables.shape[:-1], copies, inputs) - variables[..., None, :inputs]
    squares: Floats = (gaps * gaps).sum(axis=(-2, -1))
    return squares


def whiten(polynomial: NDArray[Any], load: Floats, residuals: Floats) -> Floats:
    """[output, block] residuals, in units of the calm noise at each block's load."""
    constant, slope, bend = (polynomial.T @ residuals).reshape(3, *residuals.shape)
    return np.asarray(constant + load * (slope + load * bend))


class Signatures:
    def __init__(self, fit: SignatureFit) -> None:
        self._noise = np.array(fit.noise_whitening, dtype=np.float32)  # as the windows' history is
        self._shapes = np.array(fit.shapes, dtype=np.float32)
        self._stirring = np.array(fit.stirring, dtype=np.float32)
        self._drifts = fit.drifts
        self._causes = self._shapes.shape[1] // len(self._noise)
        self.faults = self._causes - self._drifts
        self._plain = (self._drifts + 2) * len(self._noise)
        self.width = self._plain + 1 + self._drifts * (self._causes + 1) + 2 * self.faults

    def precisions(self, load: Floats, moving: Floats) -> Floats:
        """The [block, output, output] inverse of the noise's covariance."""
        constant, slope, bend = np.split(self._noise.astype(np.float64), 3, axis=1)
        at = load[:, None, None]
        whitening = (constant + at * (slope + at * bend)) * self._calm(moving).T[:, None]
        return np.asarray(whitening @ whitening.swapaxes(1, 2))

    def _calm(self, moving: Floats) -> Floats:
        """[whitened output, block]: the calm noise's share of the noise."""
        calm: Floats = 1 / np.sqrt(1 + self._stirring[:, None] * moving)
        return calm

    def products(self, terms: Floats, residuals: Floats, moving: Floats) -> Floats:
        """Each block's weighted D, r and 1, then its part of the normal equations: r·r, D's rows, f·r, f·f.

        Blocks are the last axis of all, which lets numpy work through them in one sweep.
        """
        vectors = np.empty((self._causes + 1, *residuals.shape), dtype=residuals.dtype)
        np.matmul(self._shapes.T, terms, out=vectors[:-1].reshape(-1, len(moving)))
        vectors[-1] = whiten(self._noise, terms[1], residuals)
        calm = self._calm(moving)
        vectors *= calm
        drifts, faults = vectors[: self._drifts], vectors[self._drifts : -1]
        rows = np.einsum("don,con->dcn", drifts, vectors).reshape(-1, len(moving))
        fit, energy = np.einsum("fon,on->fn", faults, vectors[-1]), np.einsum("fon,fon->fn", faults, faults)
        total = np.einsum("on,on->n", vectors[-1], vectors[-1])[None]
        return np.concatenate([*drifts * calm, vectors[-1] * calm, calm * calm, total, rows, fit, energy])

    def match(self, sums: Floats, referenced: Floats, longest: int) -> Matches:
        """Judge `products` summed over [unit, block, span].

        `referenced` is the share of the reference that has data, and the longest window has `longest` blocks.
        A fault's features are its size and score in the shortest window, its best score in any window, and
        how far it trails the fault that fits best.
        """
        fit, energy, drift_gain, drift = self._without_drift(sums[..., self._plain + 1 :])
        fits = _Fits(fit, energy, fit / np.sqrt(energy), sums.shape[2] - 1)
        sure = fit / np.sqrt(energy + (_MODEL_ERROR * energy) ** 2)
        plain, given = sure[:, : fits.reference], sure[:, fits.reference + 1 :]
        sound = fits.scores[:, fits.reference].max(axis=0) < _FAULTY_REFERENCE
        compared = np.where(sound, given, plain[:, :-1])
        unseen = np.maximum(plain.max(axis=1), 0) ** 2 + np.interp(referenced.ravel(), _FILLED, _UNSEEN_ONSET)
        best = np.maximum(np.sqrt(np.maximum(unseen, 0)), compared.max(axis=1))
        behind, inside = _behind(fits)
        # Beyond _PLAIN a score says nothing new, and the kernel's resolution is better spent below it.
        graded = np.concatenate([compared[:, 0], best]).clip(0, _PLAIN) / 2.5
        parts = np.concatenate(
            [np.arcsinh(fit[:, 0] / energy[:, 0]), 2 * np.arcsinh(behind / 3), graded, inside[None] / 3]
        )
        noise = _NOISE_ALLOWANCE * longest * len(self._noise)
        left = sums[:, :, -2, self._plain].ravel() - drift_gain[fits.reference - 1] - noise
        shape = sums.shape[:2]
        recent = sums[:, :, -3, : self._plain].reshape(len(left), self._drifts + 2, -1)
        change = (recent[:, -2] - np.einsum("ndo,dn->no", recent[:, :-2], drift)) / (
            np.abs(recent[:, -1]) + 1
        )
        change *= (
            (sure[:, fits.reference].max(axis=0) < _SUSPECT_REFERENCE) & (referenced.ravel() > _FILLED[0])
        )[:, None]
        return Matches(
            parts.T.reshape(*shape, -1),
            best.max(axis=0).reshape(shape),
            change.reshape(*shape, -1),
            (~sound if sound.all() else ~sound & _misfit(fits, left)).reshape(shape),
        )

    def _without_drift(self, sums: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Each fault's f·r and f·f with the drift eliminated, as [fault, view, unit × block], the squared
        score of the drift itself, and the reference's [drift, unit × block]."""
        drifts, faults, again = self._drifts, self.faults, sums.shape[2] - 2
        columns = np.empty((sums.shape[3], sums.shape[2] + again, sums.shape[0] * sums.shape[1]))
        columns.reshape(*columns.shape[:2], *sums.shape[:2])[:, :-again] = sums.transpose(3, 2, 0, 1)
        columns[:, -again:] = columns[:, :again]
        rows = columns[: -2 * faults].reshape(drifts, self._causes + 1, *columns.shape[1:])
        fit, energy = columns[-2 * faults : -faults], columns[-faults:]
        rows[:, :drifts, -again:] += rows[:, :drifts, -again - 1, None]
        rows[:, -1, -again:] += rows[:, -1, -again - 1, None]
        for drift, row in enumerate(rows):  # a Cholesky factorisation; the 1 is the drift's prior
            later = drift + 1
            row[drift] = np.sqrt(row[drift] + 1)
            row[later:] /= row[drift]
            if later < drifts:
                rows[later:, later:] -= row[later:drifts, None] * row[later:]
        overlaps = rows[:, drifts:]  # with each fault, then with the residual
        shared = np.einsum("dcvn,dvn->cvn", overlaps, overlaps[:, -1])
        energy -= np.einsum("dfvn,dfvn->fvn", overlaps[:, :-1], overlaps[:, :-1])
        reference = rows[:, :, -again - 1]
        amounts = reference[:, -1]
        for drift in reversed(range(drifts)):
            amounts[drift] /= reference[drift, drift]
            amounts[:drift] -= reference[:drift, drift] * amounts[drift]
        return fit - shared[:-1], np.abs(energy) + 1e-6, shared[-1], amounts


def _behind(fits: _Fits) -> tuple[Floats, Ints]:
    """How far each fault trails the one that fits best, as a z-score, and how many windows tell.

    Look-alike faults are compared in the longest window that began after the fault did: one that has
    gathered clearly less of the fault than the next longer window has.
    """
    leads = fits.scores[:, :1] == fits.scores[:, :1].max(axis=0)
    gathered = np.maximum(fits.fit[:, : fits.reference] * leads, 0).sum(axis=0)
    inside = np.logical_and.accumulate(gathered[1:] > _EARLIER * gathered[:-1], axis=0).sum(axis=0)
    power = np.maximum(fits.scores[:, np.maximum(inside - 1, 0), np.arange(len(inside))], 0) ** 2
    return np.sqrt(power.max(axis=0) - power) * (inside > 0), inside


def _misfit(fits: _Fits, left: Floats) -> Flags:
    """Whether the best fault fills the longest window, yet explains too little of the energy `left` in it."""
    longest = fits.reference - 1
    leader, each = fits.scores[:, longest].argmax(axis=0), np.arange(len(left))
    fit, score = fits.fit[leader, :, each].T, fits.scores[leader, longest, each]
    sizes = fit / fits.energy[leader, :, each].T
    allowed = (score + _PLAIN) * (_MISFIT + _MISFIT_BY_SIZE * np.abs(sizes[longest] - 1))
    lasting = (2 * fit[fits.reference] > fit[longest]) & (3 * sizes[0] > sizes[longest])
    return np.asarray(lasting & (left - score**2 > allowed**2))
