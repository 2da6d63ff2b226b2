"""Commands, and each case in which there must be none, through a real agent and broker."""

import time

from benchmarks.faults.rig import Sofc
from fcwatch.profile import ADJUST_WATER, SHUT_DOWN

LENGTH = 210  # seconds of data, which end in a rupture


def ending_now(name, age=0, **tags):
    unit = Sofc(name, time.time() - age - LENGTH, **tags)
    return unit.topic, unit.samples(150) + unit.samples(60, ruptured=True)


def test_only_fresh_trusted_data_commands(make_rig, fcwatch, calibrated):
    real = {"model": str(calibrated), "actuate": [SHUT_DOWN, ADJUST_WATER]}
    simulator = {"simulated": True, "actuate": [SHUT_DOWN]}
    units = dict.fromkeys(("fresh", "old", "ahead", "retained", "untimed", "shelved", "real", "sensor"), real)
    units |= dict.fromkeys(("simulator", "replayed", "unfitted"), simulator)
    units["advice"] = {"model": str(calibrated)}
    rig = make_rig(units={f"sofc/{name}": unit for name, unit in units.items()}, commands={"expiry": 0.5})
    rig.client.publish(*ending_now("retained"), retain=True)
    rig.start()
    rig.ask("shelved", "shelve", seconds=600)
    rig.client.publish("fcwatch/sofc/untimed/telemetry", {**ending_now("untimed")[1][0], "time": None})
    topic, samples = ending_now("sensor")
    rig.client.publish(
        topic,
        [
            {**samples[n % 150], "time": sample["time"], "stack_voltage": 3000}
            for n, sample in enumerate(samples)
        ],
    )
    for message in (
        ending_now("old", age=100),
        ending_now("ahead", age=-100),
        ending_now("replayed", source="replay", run="1"),
        ending_now("real", source="simulated", run="1"),
        ending_now("simulator", source="simulated", run="1"),
        *map(ending_now, ("untimed", "shelved", "unfitted", "advice", "fresh")),
    ):
        rig.client.publish(*message)

    reasons = {"old": "clock", "ahead": "clock", "retained": "retained", "untimed": "no time"}
    reasons |= {"shelved": "shelved", "replayed": "replayed", "unfitted": "not fitted"}
    for name, reason in reasons.items():
        outcome = rig.alarm(name, change="command")["command"]
        assert outcome["state"] == "blocked" and reason in outcome["reason"]
    assert rig.alarm("advice")["command"] is None
    rig.alarm("sensor", "sensor_fault")
    rig.problem("clock skew or old data blocks commands for sofc/ahead, sofc/old")

    first = rig.wait_for("fcwatch/sofc/fresh/commands")
    again = rig.wait_for("fcwatch/sofc/fresh/commands", lambda command: command["id"] != first["id"])
    assert again["action"]["type"] == SHUT_DOWN and again["expires"] == again["issued"] + 0.5
    rig.client.publish(
        "fcwatch/sofc/fresh/commands/reply", {"id": again["id"], "accepted": False, "reason": "in manual"}
    )
    rig.wait_for(
        f"fcwatch/sofc/fresh/alarms/{again['alarm']}",
        lambda alarm: alarm["command"] == {"state": "refused", "id": again["id"], "reason": "in manual"},
    )
    rig.settle()
    assert {command["unit"] for command in rig.heard("/commands") if "unit" in command} == {
        "fresh",
        "simulator",
    }
    assert rig.retained("commands") == {}
