"""Sums and means over each of a profile's windows."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fcwatch.arrays import Flags, Floats, Ints
from fcwatch.features.recipe import Memory
from fcwatch.features.streams import running_sum
from fcwatch.profile import Profile

# The share of a window's samples without which there is no verdict.
_SHORT_COVERAGE = 0.4
_LONG_COVERAGE = 0.2
_PIECE = 512  # blocks expanded at once, so that the work stays in the processor's cache
_RENEWAL = 2000  # blocks after which a running sum is made afresh, before its rounding errors add up

Expand = Callable[[Floats], Floats]


class Windows:
    """The spans are the short window, the long ones and, where the profile has one, the earlier `reference`.

    Slow drift cancels against the reference, which shows a weak fault's onset that a plain mean hides.
    """

    def __init__(self, profile: Profile) -> None:
        spans = [(profile.window_hops, 0), *((profile.hops(seconds), 0) for seconds in profile.long_windows)]
        self._plain = len(spans)
        if profile.reference:
            spans.append((profile.hops(max(profile.reference)), profile.hops(min(profile.reference))))
        self._starts, self._ends = np.array(spans).T
        self._lengths = np.maximum(self._starts - self._ends, 1)
        self._needed = np.array([_SHORT_COVERAGE] + [_LONG_COVERAGE] * (self._plain - 1)) - 1e-6
        self.longest = int(self._starts[self._plain - 1])
        self.history = int(self._starts.max())
        self.spans = len(spans)
        self.has_reference = profile.reference is not None
        self._shown = sorted({0, self._plain - 1}) + [max(0, self._plain - 2)] * self.has_reference
        self.count = len(self._shown)
        self.longest_shown = min(1, self._plain - 1)
        """Where `means` puts the longest window."""
        self._taps = lru_cache(maxsize=8)(self._find_taps)

    def sums(
        self, kept: Floats, weights: Floats, memory: Memory, expand: Expand = np.asarray
    ) -> tuple[Floats, Floats]:
        """The weighted [unit, block, span, column] sums, and the share of each span that has data.

        The columns are those that are `kept`, or what `expand` makes of them, [kept, n] to [column, n].
        It is applied when a block enters a span and again when it leaves: a unit's history is most of its
        memory, and need then hold only the few values from which the many columns follow.
        """
        units, count = weights.shape
        stale = memory["summed"] >= _RENEWAL
        if stale.any():
            self._renew(stale, memory, expand)
        memory["summed"] = memory["summed"] + count
        blocks = np.concatenate([kept, weights[..., None]], axis=2)
        series = np.concatenate([memory["history"], blocks], axis=1, dtype=np.float32)
        taps, entering, leaving = self._taps(count)
        tapped = series.swapaxes(0, 1)[taps].reshape(len(taps) * units, -1)
        columns = _weighted(tapped, expand, memory["sums"].shape[2]).reshape(len(taps), units, -1)
        sums = columns[entering]  # [block, span, unit, column]
        sums -= columns[leaving]
        sums[0] += memory["sums"].swapaxes(0, 1)
        sums = running_sum(sums).transpose(2, 0, 1, 3)
        memory["history"], memory["sums"] = series[:, -self.history :], sums[:, -1]
        return sums[..., :-1], np.maximum(sums[..., -1], 0) / self._lengths

    def _renew(self, stale: Flags, memory: Memory, expand: Expand) -> None:
        ages = np.arange(self.history, 0, -1)
        within = (ages <= self._starts[:, None]) & (ages > self._ends[:, None])
        sums = memory["sums"].copy()
        for unit in np.flatnonzero(stale):
            sums[unit] = within @ _weighted(memory["history"][unit], expand, sums.shape[2])
        memory["sums"], memory["summed"] = sums, memory["summed"] * ~stale

    def _find_taps(self, count: int) -> tuple[Ints, Ints, Ints]:
        """Where the spans of `count` new blocks end or start, and which of those each [block, span] has."""
        edges = np.arange(self.history, self.history + count)[:, None] - [[self._ends], [self._starts]]
        needed = np.zeros(self.history + count, dtype=np.bool_)
        needed[edges] = True
        entering, leaving = (needed.cumsum() - 1)[edges]
        return np.flatnonzero(needed), entering, leaving

    def means(self, sums: Floats, coverage: Floats) -> tuple[Floats, Floats]:
        """Means and coverage of the shortest window, the longest, and the next longest less the reference."""
        means = sums / np.maximum(coverage * self._lengths, 1e-3)[..., None]
        shown = means.take(self._shown, axis=2)
        if self.has_reference:
            referenced = coverage[:, :, -1:] >= _LONG_COVERAGE / 2
            shown[:, :, -1] = (shown[:, :, -1] - means[:, :, -1]) * referenced
        return shown, coverage.take(self._shown, axis=2)

    def filled(self, coverage: Floats) -> Flags:
        return np.asarray((coverage[..., : self._plain] >= self._needed).all(axis=-1))


def _weighted(blocks: NDArray[Any], expand: Expand, width: int) -> Floats:
    """The [block, column] summands of blocks as the history holds them: in single precision, weight last."""
    columns = np.empty((len(blocks), width))
    columns[:, -1] = blocks[:, -1]
    for start in range(0, len(blocks), _PIECE):
        piece = blocks[start : start + _PIECE].T.copy()
        columns[start : start + _PIECE, :-1] = (expand(piece[:-1]) * piece[-1]).T
    return columns


def compress(whitened: Floats, coverage: Floats) -> Floats:
    """Keep each window's direction and take the asinh of its length, so that a fault's size matters less.

    A window that is only partly filled is noisier. It is shrunk to make up for that, by an amount that
    fades for residuals which stand well clear of the noise.
    """
    power = np.vecdot(whitened, whitened) + 1e-12
    noise = 10.0 * whitened.shape[-1]
    length = np.sqrt(power * (power + noise * coverage) / (power + noise))
    knee = whitened.shape[-1] ** 0.5
    compressed: Floats = whitened * (knee * np.arcsinh(length / knee) / np.sqrt(power))[..., None]
    return compressed
