"""How well each fault's known signature explains a window, once slow drift is allowed for.

At load x, a fault of size a and drifts d (ambient air, stack temperature) give the residual
r = a·f(x) + D(x)·d + noise. Least squares over a window, with d ~ N(0, I) integrated out, gives each fault
a z-score that is as noisy at one load as at another. Two faults that look alike at one load come apart as
soon as the load moves. The sums that this needs are additive, so windows hold them beside the residuals.
"""

import numpy as np

from fcwatch.arrays import Floats
from fcwatch.features.recipe import SignatureFit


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
        self.width = self._drifts * (self._causes + 1) + 2 * self.faults

    def products(self, terms: Floats, residuals: Floats, moving: Floats) -> Floats:
        """Each block's share of the normal equations: the drifts' rows, then each fault's f·r and f·f."""
        shapes = (terms @ self._shapes).reshape(*residuals.shape[:2], self._causes, -1)
        vectors = np.concatenate([shapes, (residuals @ self._noise)[:, :, None]], axis=2)
        gram = (shapes / (1 + moving[..., None, None] * self._stirring)) @ vectors.swapaxes(2, 3)
        faults = gram[:, :, self._drifts :]
        rows = gram[:, :, : self._drifts].reshape(*residuals.shape[:2], -1)
        return np.concatenate([rows, faults[..., -1], faults.diagonal(self._drifts, 2, 3)], axis=2)

    def scores(self, sums: Floats, compared: int) -> Floats:
        """[unit, block, window, fault] z-scores from summed `products`.

        With `compared` windows, the last window is the reference: the first ones are scored a second time,
        with the drift that it shows taken as known.
        """
        drifts, faults = self._drifts, self.faults
        columns = sums.transpose(3, 2, 0, 1).reshape(self.width, sums.shape[2], -1)
        if compared:
            reference = columns[:, -1:]
            columns = np.concatenate([columns[:, :-1], columns[:, :compared]], axis=1)
        else:
            columns = columns.copy()
        rows = columns[: -2 * faults].reshape(drifts, self._causes + 1, *columns.shape[1:])
        fit, energy = columns[-2 * faults : -faults], columns[-faults:]
        if compared:
            known = reference[: -2 * faults].reshape(drifts, self._causes + 1, 1, -1)
            rows[:, :drifts, -compared:] += known[:, :drifts]
            rows[:, -1, -compared:] += known[:, -1]
        for drift in range(drifts):  # Gaussian elimination; the 1 is the drift's prior
            row = rows[drift]
            scaled = row / (row[drift] + 1)
            fit -= row[drifts:-1] * scaled[-1]
            energy -= row[drifts:-1] * scaled[drifts:-1]
            rows[drift + 1 :] -= row[drift + 1 : drifts, None] * scaled
        scores: Floats = fit / np.sqrt(np.abs(energy) + 1e-6)
        return scores.T.reshape(*sums.shape[:2], -1, faults)


def standings(scores: Floats) -> Floats:
    """Each fault's score, and how far it trails the best one's, both compressed."""
    power = np.maximum(scores, 0) ** 2
    behind = np.sqrt(power.max(axis=-1, keepdims=True) - power)
    return np.arcsinh(np.concatenate([scores, behind], axis=-1) / 3)
