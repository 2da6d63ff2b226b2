"""`fcwatch replay` against a real agent on mosquitto."""

import json
import signal

import pytest

from fcwatch.profile_file import load_profile
from simulator_bridge import pemfc, sofc
from simulator_bridge.log_file import write_log
from simulator_bridge.receipts import WINDOW_SAMPLES
from simulator_bridge.scenario import Fault
from simulator_bridge.telemetry import MESSAGE_SAMPLES

ROWS = 30_000


@pytest.fixture(scope="module")
def sofc_log(tmp_path_factory):
    """The paper's order of events, shortened: start-up, healthy, carbon, rupture."""
    faults = (Fault(sofc.CARBON, 19_000, 0.3, 3000), Fault(sofc.RUPTURE, 28_000))
    path = tmp_path_factory.mktemp("logs") / "sofc.csv"
    write_log(
        path,
        load_profile("sofc"),
        sofc.simulate([sofc.Scenario(7_000_100, ROWS, faults, start="cold")]),
        ROWS,
    )
    return path


@pytest.fixture
def replay(fcwatch, mosquitto):
    return lambda log, *options, model="sofc": fcwatch.spawn(
        "replay", log, "--model", model, "--broker", mosquitto.url, *options
    )


@pytest.fixture
def pemfc_log(tmp_path):
    write_log(tmp_path / "pemfc.csv", load_profile("pemfc"), pemfc.simulate([pemfc.Scenario(1, 60)]), 600)
    return tmp_path / "pemfc.csv"


def test_full_speed_gives_the_alarms_of_diagnose(fcwatch, subscribe, start_agent, replay, sofc_log):
    start_agent()
    heard = subscribe("fcwatch/sofc/+/alarms/+", "mark")
    process = replay(sofc_log, "--speed", "max")
    assert process.wait(180) == 0, process.err
    assert "took in all 30,000 samples" in process.err
    heard.publish("mark", "")
    heard.wait_for(lambda message: message.topic == "mark")

    live = [message.json for message in heard.messages if message.topic != "mark"]
    offline = map(
        json.loads, fcwatch.run("diagnose", sofc_log, "--model", "sofc", "--json").stdout.splitlines()
    )
    assert all(alarm["unit"].startswith("replay-") and alarm["source"] == "replay" for alarm in live)
    changes = [
        [(a["alarm"], a["active"], a["time"], a["action"]["type"]) for a in each] for each in (live, offline)
    ]
    assert changes[0] == changes[1]
    assert [alarm["alarm"] for alarm in live if alarm["change"] == "raised"] == [sofc.CARBON, sofc.RUPTURE]


def test_paused_agent_holds_the_replay_back_and_fails_it(subscribe, start_agent, replay, sofc_log):
    agent = start_agent()
    heard = subscribe("fcwatch/sofc/+/progress", "fcwatch/sofc/+/telemetry")
    process = replay(sofc_log, "--speed", 20_000, "--patience", 3)
    heard.wait_for(lambda message: message.topic.endswith("/progress"))
    agent.send_signal(signal.SIGSTOP)
    assert process.wait(60) == 1
    match = process.wait_for(r"took in ([\d,]+) of the ([\d,]+) samples .* then fell silent")
    taken, sent = (int(number.replace(",", "")) for number in match.groups())
    assert taken < sent <= taken + WINDOW_SAMPLES + MESSAGE_SAMPLES


def test_samples_that_the_broker_drops_fail_the_replay(fcwatch, start_mosquitto, subscribe, pemfc_log):
    """An agent paused behind a tiny queue loses messages that the broker had acknowledged."""
    broker = start_mosquitto(config="max_inflight_messages 1\nmax_queued_messages 2\n")
    heard = subscribe("fcwatch/agents/+/status", "fcwatch/pemfc/+/+", broker=broker.broker)
    agent = fcwatch.spawn("run", "--broker", broker.url, "--model", "pemfc")
    heard.wait_for(lambda message: message.json.get("status") == "online")
    process = fcwatch.spawn(
        "replay", pemfc_log, "--model", "pemfc", "--broker", broker.url, "--speed", 25, "--patience", 5
    )
    heard.wait_for(lambda message: message.topic.endswith("/progress"))
    agent.send_signal(signal.SIGSTOP)
    heard.wait_for(start=len(heard.messages) + 12)
    agent.send_signal(signal.SIGCONT)
    assert process.wait(60) == 1
    process.wait_for(r"took in \d+ of the \d+ samples")


def test_no_agent_is_an_error_unless_none_is_wanted(subscribe, replay, pemfc_log):
    heard = subscribe("fcwatch/pemfc/alone/telemetry")
    options = ("--speed", "max", "--patience", 0.3)
    needy = replay(pemfc_log, *options, model="pemfc")
    alone = replay(pemfc_log, *options, "--no-agent", "--unit", "alone", model="pemfc")
    assert (needy.wait(60), alone.wait(60)) == (1, 0)
    assert "no agent is listening" in needy.err
    assert len(heard.wait_for().json) == 600


def test_refusal_for_a_live_unit_is_shown(start_agent, replay, pemfc_log):
    start_agent(units={"pemfc/real": {}})
    process = replay(pemfc_log, "--unit", "real", model="pemfc")
    assert process.wait(60) == 1
    assert "the agent refuses pemfc/real" in process.err
