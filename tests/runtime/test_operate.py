"""The life cycle, through the installed command and a real broker."""

import csv
import json
import signal

from benchmarks.faults.rig import RUPTURE, Sofc
from tests.support import wait_until

TOPIC = f"fcwatch/sofc/a1/alarms/{RUPTURE}"


def break_unit(rig, unit):
    rig.feed(unit, 150)
    rig.feed(unit, 60, ruptured=True)
    return rig.alarm(unit.name)


def test_shutdown_alarm_from_raise_to_forget(make_rig, fcwatch, tmp_path):
    rig, unit = make_rig(), Sofc("a1")
    rig.client.publish("fcwatch/sofc/a1/operator", {"request": "acknowledge"}, retain=True)
    rig.start()
    raised = break_unit(rig, unit)
    assert (raised["state"], raised["source"], raised["action"]["type"]) == (
        "unacknowledged",
        "live",
        "shut_down",
    )
    assert "still present" in rig.ask("a1", "reset")["reason"]
    assert "cannot be shelved" in rig.ask("a1", "shelve", seconds=60)["reason"]
    assert "acknowledge it first" in rig.ask("a1", "forget")["reason"]
    assert "not the current one" in rig.ask("a1", "acknowledge", occurrence="earlier")["reason"]
    assert "unknown field" in rig.ask("a1", "acknowledge", alram="anomaly")["reason"]

    assert rig.agent.stop() == 0
    rig.status(lambda status: status["status"] == "stopped")
    rig.start()  # and is given the retained request, which it must ignore
    assert rig.settle() and rig.retained()[TOPIC] == raised

    assert rig.ask("a1", "acknowledge", occurrence=raised["occurrence"], operator="=kim")["accepted"]
    rig.feed(unit, 900)
    assert rig.alarm("a1", state="latched")["active"]
    assert rig.ask("a1", "reset", alarm=RUPTURE)["accepted"]
    assert not rig.alarm("a1", state="normal")["active"]

    fcwatch.run("history", rig.config, "--alarm", RUPTURE, "--out", "history.csv")
    rows = list(csv.DictReader((tmp_path / "history.csv").read_text("utf-8-sig").splitlines()))
    assert [row["change"] for row in rows] == ["raised", "acknowledged", "cleared", "reset"]
    assert rows[1]["operator"] == "'=kim"
    offline = fcwatch.run("diagnose", rows[0]["incident"], "--model", "sofc", "--json").stdout.splitlines()
    assert (RUPTURE, raised["time"]) in [
        (alarm["alarm"], alarm["time"]) for alarm in map(json.loads, offline)
    ]

    wait_until(lambda: rig.retained("diagnosis"))
    assert rig.ask("a1", "forget")["accepted"]
    assert rig.retained() == rig.retained("diagnosis") == {}


def test_silence_and_shelving(make_rig):
    rig, unit = make_rig(units={"sofc/unseen": {}}, no_data_after=1), Sofc("a1")
    rig.start()
    break_unit(rig, unit)
    finished = Sofc("finished", source="replay", run="1")
    rig.client.publish(finished.topic, [*finished.samples(20)])
    rig.client.publish(finished.topic, {**finished.tags, "end": True})
    rig.alarm("unseen", "no_data", state="unacknowledged")
    rig.alarm("a1", "no_data", state="unacknowledged")
    assert rig.retained()[TOPIC]["active"]
    rig.feed(unit, 1, ruptured=True)
    rig.alarm("a1", "no_data", state="returned")

    assert rig.ask("unseen", "shelve", seconds=2)["accepted"]
    assert rig.alarm("unseen", "no_data", state="shelved")["shelved_until"]
    rig.agent.stop(signal.SIGKILL)
    rig.status(lambda status: status["status"] == "offline")
    rig.start()
    assert rig.alarm("unseen", "no_data", change="unshelved")["state"] == "unacknowledged"
    assert rig.heard("/finished/alarms/") == []


def test_runs_start_afresh_and_never_touch_a_live_unit(make_rig):
    rig = make_rig(units={"sofc/configured": {}})
    rig.start()
    break_unit(rig, Sofc("a1", run="the plant's own"))
    rig.feed(Sofc("a1", run="another"), 1)
    for name in ("a1", "configured"):
        rig.feed(Sofc(name, source="simulated", run="x"), 10)
        assert "live unit" in rig.wait_for(f"fcwatch/sofc/{name}/progress")["refused"]
    assert rig.retained()[TOPIC]["state"] == "unacknowledged"

    break_unit(rig, Sofc("log", source="replay", run="1"))
    rig.wait_for("fcwatch/sofc/log/progress", lambda progress: progress["samples"] == 210)
    rig.feed(Sofc("log", source="replay", run="2"), 10)
    assert rig.alarm("log", change="retired")["state"] == "normal"
    rig.feed(Sofc("log", source="replay", run="1"), 10)
    assert rig.wait_for("fcwatch/sofc/log/progress", lambda progress: progress["refused"])["run"] == "1"


def test_junk_units_cannot_push_out_real_ones(make_rig):
    rig, unit = make_rig(limits={"units": 3}, units={"sofc/configured": {}}), Sofc("a1")
    rig.start()
    rig.feed(unit, 150)
    for number in range(20):
        rig.feed(Sofc(f"junk-{number}"), 1)
    assert rig.problem("limit of 3")["units"] == 3
    rig.feed(unit, 60, ruptured=True)
    rig.alarm("a1")
    break_unit(rig, Sofc("configured"))
