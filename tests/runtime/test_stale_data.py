"""Data that is old, repeated or not the plant's own must not pass for news."""

import time

from benchmarks.faults.rig import Sofc
from fcwatch.profile import SHUT_DOWN


def test_frozen_time_stamp_counts_as_silence(make_rig):
    rig, unit = make_rig(no_data_after=1), Sofc("a1")
    rig.start()
    (frozen,) = unit.samples(1)
    deadline = time.monotonic() + 30
    while not rig.heard("/alarms/no_data"):
        assert time.monotonic() < deadline
        rig.client.publish(unit.topic, frozen)
        time.sleep(0.05)  # the publisher's pace
    rig.feed(unit, 1)
    rig.alarm("a1", "no_data", state="returned")


def test_retained_telemetry_ends_no_alarm_after_a_restart(make_rig):
    source = {"topic": "site/{unit}", "plant": "sofc", "shape": "flat"}
    rig = make_rig(units={"sofc/dead": {"no_data_after": 0.5}}, sources=[source])
    rig.start()
    unit = Sofc("a1")
    rig.feed(unit, 900, retain=True)
    rig.feed(unit, 60, ruptured=True)
    rig.alarm("a1")
    rig.alarm("dead", "no_data")
    rig.agent.stop()
    rig.client.publish("site/dead", Sofc("dead").samples(1), retain=True)
    before = rig.retained()
    rig.start()
    assert rig.settle()["samples"] == 0
    assert rig.retained() == before


def test_replay_is_not_taken_for_live_through_a_source(make_rig, calibrated):
    sources = [
        {"topic": topic, "plant": "sofc", "shape": "flat"}
        for topic in ("fcwatch/sofc/{unit}/telemetry", "site/{unit}")
    ]
    rig = make_rig(units={"sofc/a1": {"model": str(calibrated), "actuate": [SHUT_DOWN]}}, sources=sources)
    rig.start()
    unit = Sofc("a1", time.time() - 210, source="replay", run="1")
    samples = unit.samples(150) + unit.samples(60, ruptured=True)
    for topic in ("site/a1", unit.topic):
        rig.client.publish(topic, samples)
    assert "live unit" in rig.wait_for("fcwatch/sofc/a1/progress")["refused"]
    assert rig.settle()["samples"] == 0


def test_forgotten_unit_stays_live_and_keeps_its_room(make_rig):
    rig = make_rig(units={"sofc/a1": {}}, limits={"units": 1})
    rig.start()
    rig.ask("a1", "forget")
    rig.feed(Sofc("a1", source="replay", run="1"), 10)
    assert "live unit" in rig.wait_for("fcwatch/sofc/a1/progress")["refused"]
    for name in ("other", "a1"):
        rig.feed(Sofc(name), 150)
    rig.status(lambda status: status["units"] == 2)


def test_unit_fed_by_a_holding_source_and_another_is_not_blind(make_rig):
    rig = make_rig(sources=[{"topic": "site/{unit}", "plant": "sofc", "shape": "flat", "hold": 60}])
    rig.start()
    unit = Sofc("a1")
    for count, sample in enumerate(unit.samples(150) + unit.samples(60, ruptured=True)):
        rig.client.publish("site/a1" if count % 2 else unit.topic, sample)
    rig.alarm("a1")
