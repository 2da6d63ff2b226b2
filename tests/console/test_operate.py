import pytest

from tests.support import free_port


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["ack", "sofc/a1"], {"request": "acknowledge"}),
        (
            ["shelve", "sofc/a1", "anomaly", "--for", "1.5h", "--occurrence", "7"],
            {"request": "shelve", "alarm": "anomaly", "seconds": 5400, "occurrence": "7"},
        ),
        (["shelve", "sofc/a1", "--cancel"], {"request": "unshelve"}),
        (["forget", "sofc/a1"], {"request": "forget"}),
    ],
)
def test_request_is_sent_and_only_its_own_answer_counts(fcwatch, mosquitto, subscribe, arguments, expected):
    agent = subscribe("site/7/sofc/a1/operator")
    options = ["--broker", mosquitto.url, "--prefix", "site/7", "--operator", "ann", "--timeout", 60]
    command = fcwatch.spawn(*arguments, *options)
    message = agent.wait_for()
    assert message.json == {**expected, "operator": "ann", "id": message.json["id"]}
    refusal = {"id": message.json["id"], "accepted": False, "reason": "not\x1b now"}
    for reply in (b"junk", {"id": "another", "accepted": True}, refusal):
        agent.publish(f"{message.topic}/reply", reply)
    assert command.wait(60) == 1
    assert r"refused: not\x1b now" in command.err


def test_silence_and_no_broker_are_failures(fcwatch, mosquitto):
    silence = fcwatch.run("reset", "sofc/a1", "--broker", mosquitto.url, "--timeout", 0.1, code=1)
    assert "no agent answered" in silence.stderr
    closed = fcwatch.run("ack", "sofc/a1", "--broker", f"mqtt://127.0.0.1:{free_port()}", code=1)
    assert "connection refused" in closed.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ack", "sofc/+"], "PLANT/UNIT"),
        (["ack", "sofc/a1", ""], "alarm is empty"),
        (["shelve", "sofc/a1", "--for", "30"], "with its unit"),
    ],
)
def test_bad_request_is_refused_before_connecting(fcwatch, arguments, cause):
    assert cause in fcwatch.run(*arguments, "--broker", f"mqtt://127.0.0.1:{free_port()}", code=2).stderr
