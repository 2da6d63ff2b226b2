"""The simulated runs that the shipped models learn from."""

import numpy as np


def draw_seed(random: np.random.Generator) -> int:
    """From a range of its own, so that no run or unit that a user simulates was trained on."""
    return int(random.integers(2**40, 2**41))
