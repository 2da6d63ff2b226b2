"""One simulated fault, sent to a real agent in every shape."""

import json
import time

import yaml

from fcwatch.logs.reader import read_whole
from fcwatch.profile_file import load_profile

START = 1772352000
FAULT = "air_leak"


def neuron_tags(ms, values):
    return {"timestamp": ms, "tags": [{"name": name, "value": value} for name, value in values.items()]}


def kepware(ms, values):
    return {"values": [{"id": name, "v": value, "q": True, "t": ms} for name, value in values.items()]}


SHAPES = {
    "flat": lambda ms, values: {"time": ms / 1000, **values},
    "telegraf": lambda ms, values: {"timestamp": ms // 1000, "fields": values},
    "neuron": lambda ms, values: {"timestamp": ms, "values": values, "errors": {}},
    "neuron-tags": neuron_tags,
    "kepware": kepware,
}


def test_same_fault_gives_the_same_alarm_in_every_shape(fcwatch, mosquitto, subscribe, tmp_path):
    fcwatch.run("simulate", "pemfc", "--out", "log.csv", "--duration", "120", "--fault", f"{FAULT}@1:0.3")
    profile = load_profile("pemfc")
    log = read_whole(tmp_path / "log.csv", profile)
    samples = [dict(zip(profile.signals, row, strict=True)) for row in log.values.tolist()]
    sources = [{"topic": f"{shape}/{{unit}}", "plant": "pemfc", "shape": shape} for shape in SHAPES]
    sources.append({"topic": "changes/{unit}", "plant": "pemfc", "shape": "kepware", "hold": 60})
    sources.append({"topic": "bare/{unit}/{tag}", "plant": "pemfc", "shape": "value"})
    config = {"broker": mosquitto.url, "state_dir": "state", "models": ["pemfc"], "sources": sources}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    client = subscribe("fcwatch/+/+/alarms/#", "fcwatch/agents/+/status")
    fcwatch.spawn("run", "config.yaml")
    client.wait_for(lambda message: message.json.get("status") == "online")

    def alarms(unit):
        return [
            message.json for message in client.messages if message.topic.startswith(f"fcwatch/pemfc/{unit}/")
        ]

    def first_alarm(unit):
        return client.wait_for(lambda message: message.topic.startswith(f"fcwatch/pemfc/{unit}/")).json

    before = {}
    for row, values in enumerate(samples[:200]):
        ms = START * 1000 + row * 100
        client.publish("fcwatch/pemfc/native/telemetry", json.dumps(SHAPES["flat"](ms, values)), wait=False)
        for shape, message in SHAPES.items():
            client.publish(f"{shape}/{shape}", json.dumps(message(ms, values)), wait=False)
        # Whole volts and amperes often repeat, and a repeat is not sent.
        rounded = {name: round(value) for name, value in values.items()}
        changed = {name: value for name, value in rounded.items() if before.get(name) != value}
        client.publish("changes/changes", json.dumps(kepware(ms, changed)))
        before = rounded

    expected = first_alarm("native")
    assert (expected["alarm"], expected["active"]) == (FAULT, True)
    for shape in SHAPES:
        alarm = first_alarm(shape)
        assert all(
            alarm[key] == expected[key] for key in ("alarm", "time", "confidence", "evidence", "action")
        )
    assert first_alarm("changes")["alarm"] == FAULT

    # Bare values carry no time, so they go at the plant's own pace.
    began = time.monotonic()
    for row, values in enumerate(samples):
        if alarms("bare"):
            break
        time.sleep(max(0, began + row * profile.period - time.monotonic()))
        for name, value in values.items():
            client.publish(f"bare/bare/{name}", str(value), wait=False)
    assert first_alarm("bare")["alarm"] == FAULT
