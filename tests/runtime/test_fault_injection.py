"""The trials of benchmarks/fault_injection.py, cut short. Each makes its own assertions."""

from benchmarks.faults import crashes, junk, load


def test_kills_and_broker_restarts_lose_no_change(make_rig):
    figures = crashes.crashes(make_rig(**crashes.CONFIG), kills=4, restarts=4)
    assert figures["changes, all delivered in order"] > 10


def test_bad_payloads_change_no_alarm(make_rig):
    assert junk.junk(make_rig(**junk.CONFIG), count=2_000)["alarm changes, all the same"] >= 3


def test_memory_is_flat(make_rig):
    assert load.soak(make_rig(**load.CONFIG), samples=100_000, units=10)["samples"] == 100_000


def test_overload_shows_as_lag_and_operators_are_still_answered(make_rig):
    assert load.overload(make_rig(**load.CONFIG), seconds=1)["largest lag shown, s"] > 0.1
