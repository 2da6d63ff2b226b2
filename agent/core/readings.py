"""A hop's readings, as messages give them."""

import math

import numpy as np

from fcwatch.arrays import Floats
from fcwatch.features.extractor import Blocks
from fcwatch.profile import Profile


def rounded(value: float) -> float | None:
    return float(f"{value:.6g}") if math.isfinite(value) else None


def usable_readings(blocks: Blocks, at: tuple[int | slice, int]) -> Floats:
    """With NaN for each sensor that has failed."""
    return np.where(blocks.usable[at], blocks.readings[at], np.nan)


def by_name(profile: Profile, readings: Floats) -> dict[str, float | None]:
    return dict(zip(profile.signals, map(rounded, readings.tolist()), strict=True))
