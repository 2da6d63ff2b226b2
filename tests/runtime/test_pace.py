"""How long urgent samples wait for a step, on a made-up clock."""

import pytest

from agent.pace import Pace


def _longest_wait(sizes, rate, *, fruitful=False):
    """In seconds, over 3 s of urgent PEMFC messages of these sizes in turn, after the first second."""
    pace, waiting, waits = Pace(), [], []
    for tick in range(4000):
        now = 100 + tick / 1000
        if tick % (1000 // rate) == 0:
            pace.note(sizes[tick * rate // 1000 % len(sizes)], 0.1)
            waiting.append(now)
        if pace.is_due(now, urgent=bool(waiting)):
            pace.stepped(now, urgent=True, fruitful=fruitful)
            waits += [now - waiting[0]] * (tick > 1000)
            waiting.clear()
    return max(waits)


@pytest.mark.parametrize(
    ("sizes", "rate", "least", "most"),
    [
        ((1,), 1000, 0.03, 0.035),
        ((1,), 10, 0, 0),
        ((100,), 100, 0.15, 0.2),
        ((1000,), 5, 0, 0.2),
        ((30,), 100, 0.04, 0.06),
        ((100,), 1000, 0.015, 0.02),
        ((100, 1), 100, 0.02, 0.035),
    ],
)
def test_only_sparse_arrays_wait_long_and_only_among_themselves(sizes, rate, least, most):
    assert least <= _longest_wait(sizes, rate) <= most + 1e-3


def test_arrays_do_not_wait_long_while_alarms_change():
    assert _longest_wait((100,), 100, fruitful=True) <= 0.013


def test_the_intake_is_woken_once_dense_arrays_are_worth_a_step():
    pace = Pace()
    for began in (100.0, 100.02):
        for _ in range(20):
            pace.note(100, 0.1)
        pace.next_step = began
        pace.stepped(began, urgent=True, fruitful=False)
    assert pace.next_step == pytest.approx(100.04)
