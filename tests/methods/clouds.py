"""Made-up rows for the tests of the methods."""

import numpy as np

NAMES = np.array(["healthy", "friction", "leak", "flooding", "heat"])


def clouds(count, classes, *, apart=3.0, columns=6, seed=0):
    """Unit Gaussians, each `apart` along an axis of its own, and their class numbers."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(classes, size=count)
    rows = rng.normal(size=(count, columns))
    rows[np.arange(count), codes] += apart
    return rows, codes
