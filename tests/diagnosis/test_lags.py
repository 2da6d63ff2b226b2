"""The lag filter gives what its recurrence says, for any time constant and length."""

import numpy as np
import pytest

from fcwatch.features.streams import low_pass


@pytest.mark.parametrize("decays", [[], [0.0, 0.999999], [0.43, 0.94], [1e-300]])
@pytest.mark.parametrize("steps", [1, 5, 3000])
def test_a_lag_follows_its_recurrence(decays, steps):
    random, decay = np.random.default_rng(0), np.array(decays)
    values, state = random.normal(size=(2, steps, len(decay))), random.normal(size=(2, len(decay)))
    filtered = low_pass(values, decay, state)
    for step in range(steps):
        state = values[:, step] = decay * state + (1 - decay) * values[:, step]
    np.testing.assert_allclose(filtered, values, atol=1e-12)
