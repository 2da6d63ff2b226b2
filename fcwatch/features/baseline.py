"""What a healthy plant would read at the present load: the residuals are measured from it."""

import numpy as np

from fcwatch.arrays import Flags, Floats
from fcwatch.features.recipe import BaselineFit, Memory
from fcwatch.features.streams import low_pass
from fcwatch.profile import Profile

_MARGIN = 1.15  # how far beyond its trained range, -1 to 1, an input is still followed


class Baseline:
    def __init__(self, profile: Profile, fit: BaselineFit) -> None:
        low, high = np.array(fit.low), np.array(fit.high)
        self._centre, self._half = (high + low) / 2, np.where(high > low, (high - low) / 2, 1)
        self._count = len(low)
        self._decay = np.exp(-profile.period / np.array(profile.lags)).repeat(self._count)
        self._lagged = np.tile(np.arange(self._count), len(profile.lags))
        self._factors = np.array(fit.terms).T.copy()
        self._cubic = bool(self._factors[2].any())
        self._knots = np.array(fit.knots)[:, None]
        self._coefficients = np.array(fit.coefficients)
        self._first = fit.calibrated_terms
        self._shapes = np.array(fit.variety.shapes) if fit.variety else np.zeros((len(fit.coefficients), 0))
        self.adjustable = self._first + self._shapes.shape[1]
        self._covariance = np.array(fit.covariance)

    def variables(self, inputs: Floats, memory: Memory) -> Floats:
        """Each input, scaled to its trained range, then its copy through each lag."""
        scaled = (inputs - self._centre) / self._half
        state = memory["lagged"]
        if np.isnan(state).any():  # a lag starts settled at its input's first reading
            first = np.take_along_axis(scaled, np.isnan(scaled).argmin(axis=1)[:, None], axis=1)
            scaled = np.where(np.isnan(scaled), first, scaled)
            state = np.where(np.isnan(state), first[:, 0, self._lagged], state)
        lagged = low_pass(scaled[..., self._lagged], self._decay, state)
        memory["lagged"] = lagged[:, -1]
        return np.concatenate([scaled, lagged], axis=2)

    def outside(self, variables: Floats) -> Flags:
        """Inputs beyond the trained range, where the prediction is a guess."""
        return np.abs(variables[..., : self._count]) > _MARGIN

    def terms(self, variables: Floats) -> Floats:
        factors = np.ones((variables.shape[-1] + 1, *variables.shape[:-1]), dtype=variables.dtype)
        others = range(variables.ndim - 1)
        np.minimum(np.maximum(variables.transpose(-1, *others), -_MARGIN), _MARGIN, out=factors[1:])
        count, knots = self._factors.shape[1], len(self._knots)
        terms = np.empty((count + knots * (len(factors) - 1), *factors.shape[1:]), dtype=factors.dtype)
        products = factors.take(self._factors[0], axis=0, out=terms[:count], mode="clip")
        products *= factors.take(self._factors[1], axis=0)
        if self._cubic:
            products *= factors.take(self._factors[2], axis=0)
        if knots:
            bends = terms[count:].reshape(len(factors) - 1, knots, factors[0].size)
            at = self._knots.astype(terms.dtype, copy=False)
            np.subtract(factors[1:].reshape(len(bends), 1, factors[0].size), at, out=bends)
            np.maximum(bends, np.zeros_like(bends[0, 0]), out=bends)  # vectorised, unlike with a scalar
        return terms.transpose(*(axis + 1 for axis in others), 0)

    def adjusted(self, terms: Floats) -> Floats:
        """The functions of the load that a calibration mixes."""
        return np.concatenate([terms[..., : self._first], terms @ self._shapes], axis=-1)

    def predict(self, terms: Floats, correction: Floats) -> Floats:
        return np.asarray(terms @ self._coefficients + self.adjusted(terms) @ correction)

    def stand_in(self, residuals: Floats, usable: Flags) -> None:
        """Replace each unusable sensor's residual by its expectation, given the usable ones."""
        needy = ~usable.all(axis=-1) & usable.any(axis=-1)
        patterns, which = np.unique(usable[needy], axis=0, return_inverse=True)
        rows = residuals[needy]
        for index, known in enumerate(patterns):
            weights = np.linalg.solve(self._covariance[known][:, known], self._covariance[known][:, ~known])
            chosen = which.ravel() == index
            rows[np.ix_(chosen, ~known)] = rows[chosen][:, known] @ weights
        residuals[needy] = rows
