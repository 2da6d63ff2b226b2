"""`fcwatch simulate` as a file writer, and as a publisher with no agent."""

import csv
import math
import signal
import time

import msgspec
import numpy as np
import pytest

from fcwatch.messages import Action, Command
from fcwatch.profile import Profile, Signal
from fcwatch.profile_file import load_profile
from simulator_bridge import pemfc
from simulator_bridge.scenario import Fault, Stop
from simulator_bridge.telemetry import LONGEST_PAUSE, MESSAGE_BYTES, Telemetry
from tests.support import free_port


def samples_in(messages):
    bodies = [message.json for message in messages if message.topic.endswith("/telemetry")]
    rows = [row for body in bodies for row in (body if isinstance(body, list) else [body])]
    return [row for row in rows if "time" in row]


def is_end(message):
    return b'"end":true' in message.payload


def test_saved_log_is_the_scenario_that_the_options_describe(fcwatch, tmp_path):
    options = "--duration 30 --seed 3 --unit-seed 4 --drift gradual --load 150:250 --variance 0.5"
    events = "--fault flooding@2:0.2:5 --stop 12:9 --start 2026-03-01T09:00:00+01:00"
    fcwatch.run("simulate", "pemfc", "--out", "run.csv", *options.split(), *events.split())
    faults, stops = (Fault("flooding", 2, 0.2, 5),), (Stop(12, 9),)
    [run] = pemfc.simulate(
        [pemfc.Scenario(3, 30, faults, stops, 4, load_range=(150, 250), variance=0.5, drift="gradual")]
    )
    header, *rows = csv.reader((tmp_path / "run.csv").read_text().splitlines())
    assert header == ["time", *pemfc.SIGNALS, "label"]
    assert [row[0] for row in rows[:2]] == ["1772352000", "1772352000.1"]
    np.testing.assert_array_equal(np.array([row[1:-1] for row in rows], float), run.values)
    assert [row[-1] for row in rows] == list(run.labels)


def test_paper_scenario_of_the_sofc_begins_cold(fcwatch, tmp_path):
    fcwatch.run("simulate", "sofc", "--paper", "--duration", 50, "--out", "run.csv")
    rows = list(csv.DictReader((tmp_path / "run.csv").read_text().splitlines()))
    assert list(rows[0]) == ["time", *load_profile("sofc").signals, "label"]
    assert [row["label"] for row in rows] == ["starting"] * 50


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("pemfc --fault flooding", "NAME@SECONDS"),
        ("sofc --fault flooding@5", "no fault 'flooding'"),
        ("pemfc --duration nan", "--duration"),
        ("pemfc --ratio 2", "an option of sofc"),
        ("pemfc --unit a/b", "a unit's name"),
        ("pemfc --duration 1e9", "the limit is"),
    ],
)
def test_bad_option_is_refused_in_one_line_and_writes_nothing(fcwatch, tmp_path, arguments, cause):
    [line] = fcwatch.run("simulate", *arguments.split(), "--out", "run.csv", code=2).stderr.splitlines()
    assert cause in line
    assert not (tmp_path / "run.csv").exists()


def test_no_broker_is_named(fcwatch):
    result = fcwatch.run("simulate", "pemfc", "--broker", f"mqtt://127.0.0.1:{free_port()}", code=1)
    assert "connection refused" in result.stderr


def test_real_time_run_needs_no_agent_and_is_never_early(fcwatch, mosquitto, subscribe):
    heard = subscribe("fcwatch/pemfc/+/telemetry")
    before, steady = time.time(), time.monotonic()
    result = fcwatch.run("simulate", "pemfc", "--broker", mosquitto.url, "--duration", 1, "--patience", 0.3)
    end = heard.wait_for(is_end)
    samples = samples_in(heard.messages)
    assert "no agent is listening" in result.stderr
    assert end.topic.startswith("fcwatch/pemfc/sim-")
    assert {(row["source"], row["run"]) for row in samples} == {("simulated", end.json["run"])}
    times = np.array([row["time"] for row in samples])
    np.testing.assert_allclose(times - times[0], np.arange(10) / 10, atol=2e-3)
    arrivals = np.array([message.arrived for message in heard.messages[:10]]) - steady + before
    assert before < times[0]
    assert (arrivals > times - 0.02).all()


def test_endless_run_outlives_a_broker_restart_and_ends_on_sigterm(fcwatch, mosquitto, subscribe):
    heard = subscribe("fcwatch/pemfc/+/telemetry")
    process = fcwatch.spawn("simulate", "pemfc", "--broker", mosquitto.url)
    heard.wait_for()
    mosquitto.restart()
    heard = subscribe("fcwatch/pemfc/+/telemetry")
    heard.wait_for()
    assert process.stop(signal.SIGTERM) == 0
    heard.wait_for(is_end)


def test_sofc_obeys_fresh_commands_only(fcwatch, mosquitto, subscribe):
    topic = "fcwatch/sofc/s1/commands"
    heard = subscribe("fcwatch/sofc/s1/telemetry", f"{topic}/reply")

    def command(name, action, lasts=600, **options):
        now = time.time()
        fields = {"plant": "sofc", "unit": "s1", "alarm": "carbon_deposition", "occurrence": "1"}
        heard.publish(
            topic, Command(id=name, action=action, issued=now, expires=now + lasts, **fields), **options
        )

    def water(flow):
        return Action("adjust_water_to_carbon_ratio", "", water_flow=flow)

    command("retained", Action("shut_down", ""), retain=True)
    fcwatch.spawn("simulate", "sofc", "--broker", mosquitto.url, "--unit", "s1", "--speed", 100, "--noise", 0)
    heard.wait_for()
    command("expired", Action("shut_down", ""), lasts=-1)
    heard.publish(topic, b"\xff not JSON")
    command("flood", water(500))
    command("unknown", Action("reduce_load", ""))
    command("water", water(9.5))
    heard.wait_for(lambda message: any(row["water_flow"] == 9.5 for row in samples_in([message])))
    command("stop", Action("shut_down", ""))
    heard.wait_for(lambda message: any(row["burner_fuel_flow"] == 0 for row in samples_in([message])))
    replies = [(m.json["id"], m.json["accepted"]) for m in heard.messages if m.topic.endswith("/reply")]
    assert replies == [("flood", False), ("unknown", False), ("water", True), ("stop", True)]


def test_messages_of_a_wide_plant_keep_to_the_size_limit_and_send_nan_as_null():
    profile = Profile(name="wide", period=1, signals={f"Zellspannung n° {n}": Signal() for n in range(300)})
    values = np.random.default_rng(0).normal(size=(500, 300)) * 1e-200
    values[0, :2] = math.nan, math.inf
    messages = list(Telemetry(profile, "replay").messages([(np.arange(500.0), values)], math.inf))
    assert sum(message.samples for message in messages) == 500
    assert max(len(message.payload) for message in messages) <= MESSAGE_BYTES
    first = msgspec.json.decode(messages[0].payload)[0]
    assert [first[f"Zellspannung n° {n}"] for n in range(3)] == [None, None, values[0, 2]]


def test_schedule_follows_the_data_but_not_its_gaps_or_steps_back():
    profile = Profile(name="one", period=1, signals={"x": Signal()})
    blocks = [(np.array(times), np.zeros((len(times), 1))) for times in ([100.0, 101, 4e9], [103.0, 106])]
    due = [message.due for message in Telemetry(profile, "replay").messages(blocks, speed=2)]
    assert due == [0, 0.5, *(np.array([1, 1, 4]) + LONGEST_PAUSE) / 2]
