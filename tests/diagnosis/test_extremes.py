"""The level that a well plant's score rarely reaches is foretold from less data than would show it."""

import numpy as np
import pytest
from scipy.stats import norm

from trainer.extremes import rare_level


def test_the_level_is_that_of_the_true_tail_whatever_one_odd_run_does():
    runs = list(np.random.default_rng(0).normal(size=(400, 1000)))
    true = norm.isf(0.1 / 400_000)
    assert rare_level(runs, 1, 0.1) == pytest.approx(true, abs=0.25)
    runs[0][:] = 50
    assert rare_level(runs, 1, 0.1) == pytest.approx(true, abs=0.25)


def test_a_few_runs_give_no_level():
    assert rare_level(list(np.random.default_rng(0).normal(size=(10, 1000))), 1, 0.1) is None
