"""Shrinks a page of samples without loss. A sample is a float64 time, then float32 signals.

Each 32-bit word becomes its difference from the sample before. The low half of a signal's word is noise,
which is kept as it is; the rest hardly changes, and goes to zlib with like bytes side by side.
"""

import zlib

import numpy as np

_TIME = 2  # words
_BIAS = np.uint32(0x80_0000)  # so that small differences of either sign have the same top byte
_RAW_DEFLATE = -12  # zlib's wbits: no header, and a window of 4 kB


def compressed(page: bytes, rows: int) -> bytes:
    """Shorter than the page, or else the page itself."""
    words = np.frombuffer(page, "<u4").reshape(rows, -1)
    changes = words + _BIAS
    changes[1:] -= words[:-1]
    places = changes.view(np.uint8).reshape(rows, -1, 4)
    steady = places[:, :_TIME].T.tobytes() + places[:, _TIME:, 2:].T.tobytes()
    noise = places[:, _TIME:, :2].tobytes()
    return min(page, noise + zlib.compress(steady, 1, _RAW_DEFLATE), key=len)


def expanded(page: bytes, rows: int, size: int) -> bytes:
    """The page as it was, with its samples of `size` bytes."""
    if len(page) == rows * size:
        return page
    places = np.empty((rows, size // 4, 4), np.uint8)
    noise, times, highs = places[:, _TIME:, :2], places[:, :_TIME].T, places[:, _TIME:, 2:].T
    plain = page[: noise.size] + zlib.decompress(page[noise.size :], _RAW_DEFLATE)
    start = 0
    for part in (noise, times, highs):
        part[...] = np.frombuffer(plain, np.uint8, part.size, start).reshape(part.shape)
        start += part.size
    changes = places.reshape(rows, -1).view("<u4") - _BIAS
    return bytes(changes.cumsum(axis=0, dtype="<u4").tobytes())
