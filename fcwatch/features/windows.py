"""Means of the residuals over each of a profile's windows."""

import numpy as np

from fcwatch.arrays import Flags, Floats
from fcwatch.features.recipe import Memory
from fcwatch.profile import Profile

# The share of a window's samples without which there is no verdict.
_SHORT_COVERAGE = 0.4
_LONG_COVERAGE = 0.2


class Windows:
    """The short window and the long ones; then, given a `reference`, the first two less that earlier mean.

    Slow drift cancels in those differences, so they show a weak fault's onset that a plain mean hides.
    """

    def __init__(self, profile: Profile) -> None:
        spans = [(profile.window_hops, 0), *((profile.hops(seconds), 0) for seconds in profile.long_windows)]
        self._plain = len(spans)
        self._compared = min(2, self._plain) if profile.reference else 0
        if profile.reference:
            spans.append((profile.hops(max(profile.reference)), profile.hops(min(profile.reference))))
        self._starts, self._ends = np.array(spans).T
        self._lengths = self._starts - self._ends
        self._needed = np.array([_SHORT_COVERAGE] + [_LONG_COVERAGE] * (self._plain - 1)) - 1e-6
        self.history = int(self._starts.max())
        self.count = self._plain + self._compared

    def means(self, residuals: Floats, weights: Floats, memory: Memory) -> tuple[Floats, Floats]:
        """[unit, block, window, output] means, and the share of each window that has data."""
        blocks = np.concatenate([residuals, np.ones_like(weights)[..., None]], axis=2) * weights[..., None]
        series = np.concatenate([memory["history"], blocks], axis=1, dtype=np.float32)
        memory["history"] = series[:, -self.history :]
        totals = series.cumsum(axis=1, dtype=np.float64)
        now = np.arange(self.history, series.shape[1])[:, None]
        sums = totals[:, now - self._ends] - totals[:, now - self._starts]
        means = sums[..., :-1] / np.maximum(sums[..., -1:], 1e-6)
        coverage = sums[..., -1] / self._lengths
        if not self._compared:
            return means, coverage
        known = coverage[:, :, -1:] >= _LONG_COVERAGE / 2
        changes = (means[:, :, : self._compared] - means[:, :, -1:]) * known[..., None]
        return (
            np.concatenate([means[:, :, :-1], changes], axis=2),
            np.concatenate([coverage[:, :, :-1], coverage[:, :, : self._compared]], axis=2),
        )

    def filled(self, coverage: Floats) -> Flags:
        enough: Flags = (coverage[..., : self._plain] >= self._needed).all(axis=-1)  # type: ignore[assignment]
        return enough


def compress(whitened: Floats, coverage: Floats) -> Floats:
    """Keep each window's direction and take the asinh of its length, so that a fault's size matters less.

    A window that is only partly filled is noisier. It is shrunk to make up for that, by an amount that
    fades for residuals which stand well clear of the noise.
    """
    power = (whitened * whitened).sum(axis=-1) + 1e-12
    noise = 10.0 * whitened.shape[-1]
    length = np.sqrt(power * (power + noise * coverage) / (power + noise))
    knee = whitened.shape[-1] ** 0.5
    return whitened * (knee * np.arcsinh(length / knee) / np.sqrt(power))[..., None]
