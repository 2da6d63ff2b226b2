"""Running sums stay the sums of their windows."""

import numpy as np
import pytest

from fcwatch.features.windows import Windows


def test_a_wild_block_leaves_no_lasting_trace_in_the_sums(pemfc_model):
    windows = Windows(pemfc_model.profile)
    memory = {
        "history": np.zeros((2, windows.history, 2), dtype=np.float32),
        "sums": np.zeros((2, windows.spans, 2)),
        "summed": np.array([0, 700]),
    }
    values = np.random.default_rng(0).normal(size=(2, 2500, 1)).astype(np.float32).astype(float)
    clean, _ = windows.sums(values, np.ones((2, 2500)), dict(memory))
    values[:, 10] = 1e15
    for piece in np.split(values, 25, axis=1):
        sums, _ = windows.sums(piece, np.ones((2, 100)), memory)
    assert sums == pytest.approx(clean[:, -100:], abs=1e-9)
