"""Takes a whole recording through the extractor a piece at a time, which bounds the working memory."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fcwatch.arrays import Floats
from fcwatch.features.extractor import Blocks, Extractor, Features
from fcwatch.features.recipe import Memory

_CELLS = 200_000  # readings in a piece


def cut(batch: Any, blocks: slice) -> Any:
    """A copy of some blocks of a [unit, block, ...] array, or of a dataclass of such arrays."""
    if type(batch) is np.ndarray:
        return batch[:, blocks].copy()
    names = getattr(batch, "__dataclass_fields__", ())
    return type(batch)(*[cut(getattr(batch, name), blocks) for name in names]) if names else batch


def _joined(batches: Sequence[Any]) -> Any:
    first = batches[0]
    if len(batches) == 1 or first is None:
        return first
    if type(first) is np.ndarray:
        return np.concatenate(batches, axis=1)
    return type(first)(*[_joined([getattr(b, name) for b in batches]) for name in first.__dataclass_fields__])


def _size(extractor: Extractor) -> int:
    return 1 + _CELLS // (extractor.profile.hop_rows * len(extractor.profile.signals))


def pieces(extractor: Extractor, blocks: Blocks) -> Iterator[Blocks]:
    size = _size(extractor)
    return (cut(blocks, slice(start, start + size)) for start in range(0, blocks.weights.shape[1], size))


def all_blocks(extractor: Extractor, readings: Floats, memory: Memory) -> Blocks:
    """Of one unit's [row, signal] grid rows."""
    rows = _size(extractor) * extractor.profile.hop_rows
    starts = range(0, len(readings), rows)
    whole: Blocks = _joined([extractor.blocks(readings[None, at : at + rows], memory) for at in starts])
    return whole


def all_features(extractor: Extractor, blocks: Blocks, memory: Memory) -> Features:
    whole: Features = _joined([extractor.features(piece, memory) for piece in pieces(extractor, blocks)])
    return whole
