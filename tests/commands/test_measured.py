"""Public measured data, unedited. The whole of SKAB's protocol is in benchmarks/accuracy."""

import json

import pytest

from benchmarks.accuracy import measured


def test_phm_stays_quiet_and_a_lowered_cell_is_named(data):
    rows = list(measured.phm(data))
    assert len(rows) == 4
    assert [row for row in rows if not row.met] == []


@pytest.mark.parametrize(("method", "shown"), [("pca-svm", "PCA contributions"), ("pfcm-abc-svm", "PFCM")])
def test_a_classifier_of_skab_runs_alarms_on_a_run_left_out(fcwatch, data, tmp_path, method, shown):
    *logs, left_out = (data / "skab" / "valve1" / f"{run}.csv" for run in range(10, 16))
    fcwatch.run(
        "init", logs[0], "--name", "rig", "--out", "rig.yaml", "--label", "anomaly", "--ignore", "changepoint"
    )
    fcwatch.run("train", "rig.yaml", *logs, "--out", "rig.onnx", "--method", method, "--report", "t.html")
    assert shown in (tmp_path / "t.html").read_text()
    scores = json.loads(fcwatch.run("evaluate", left_out, "--model", "rig.onnx", "--json").stdout)
    (fault,) = scores["faults"]
    assert fault["detected"]
    assert fault["delay"] > 0
    assert "fault" not in [alarm["alarm"] for alarm in scores["false_alarms"]]


def test_greenlight_goes_from_init_to_replay(fcwatch, data, mosquitto, subscribe):
    log = data / "greenlight" / "station_export.csv"
    fcwatch.run("init", log, "--name", "station", "--out", "station.yaml")
    fcwatch.run("train", "station.yaml", log, "--out", "station.onnx")
    result = fcwatch.run("diagnose", log, "--model", "station.onnx", "--json")
    assert "465 rows: healthy" in result.stderr
    # One column is empty for 65 rows on end. The scattered unreadable cells of twenty others raise nothing.
    raised = [alarm for alarm in map(json.loads, result.stdout.splitlines()) if alarm["change"] == "raised"]
    assert [(a["alarm"], a["evidence"][0]["signal"]) for a in raised] == [
        ("sensor_fault", "current_match_ratio")
    ]

    seen = subscribe("fcwatch/agents/+/status", "fcwatch/station/+/alarms/+")
    fcwatch.spawn("run", "--model", "station.onnx", "--broker", mosquitto.url)
    seen.wait_for(lambda message: message.json.get("status") == "online")
    fcwatch.run("replay", log, "--model", "station.onnx", "--broker", mosquitto.url, "--speed", "max")
    assert seen.wait_for(lambda message: "/alarms/" in message.topic).json["time"] == raised[0]["time"]
