import json

from fcwatch.messages import Action, CommandOutcome
from tests.console.messages import alarm, claim, retain, status


def test_open_alarms_come_first_then_each_change_once_across_a_restart(fcwatch, mosquitto, subscribe):
    agent, raised = subscribe(), alarm()
    retain(agent, status(), raised, alarm("well", state="normal"))
    watch = fcwatch.spawn("watch", "--json", "--broker", mosquitto.url)
    watch.wait_for("1 open alarm\n")
    mosquitto.restart()
    cleared = alarm(state="normal")
    watch.wait_for("(?s)Watching.*Watching")
    retain(subscribe(), raised, cleared, status("offline"))
    watch.wait_for("Agent gateway is LOST")
    assert watch.stop() == 0
    assert [json.loads(line)["id"] for line in watch.out.splitlines()] == [raised.id, cleared.id]


def test_text_shows_the_action_and_no_control_character(fcwatch, mosquitto, subscribe):
    retain(subscribe(), alarm(action=Action("inspect", "Look\x1b[2J\r\nhere")))
    watch = fcwatch.spawn("watch", "--broker", mosquitto.url)
    watch.wait_for("No agent has reported")
    assert watch.out.splitlines() == [
        "2026-03-01 08:00:31Z  sofc/a1  carbon_deposition  ACTIVE  (major, confidence 99%, simulated)",
        r"    inspect: Look\x1b[2J\r\nhere",
        "    reformer_temperature_3: 688.1 °C, expected 671.4",
    ]


def test_a_commands_progress_takes_one_line_unless_the_alarm_is_new_to_the_reader(
    fcwatch, mosquitto, subscribe
):
    def commanded(state, occurrence):
        return alarm(change="command", command=CommandOutcome(state), occurrence=occurrence)

    agent = subscribe()
    retain(agent, commanded("sent", "first"))
    watch = fcwatch.spawn("watch", "--broker", mosquitto.url)
    watch.wait_for("command sent")
    retain(agent, commanded("accepted", "first"), commanded("refused", "second"))
    watch.wait_for("command refused")
    assert watch.out.splitlines()[4] == "2026-03-01 08:00:31Z  sofc/a1  carbon_deposition  command accepted"
    assert watch.out.count("Inspect the reformer") == 2


def test_more_retained_alarms_than_the_broker_queues_all_arrive(fcwatch, mosquitto, subscribe):
    units = [f"u{n}" for n in range(2500)]
    # Long enough to fill the socket's buffers, beyond which mosquitto 2.0.20 drops what it cannot queue.
    action = Action("inspect", "x" * 4000)
    retain(subscribe(), claim(*units), *(alarm(unit, action=action) for unit in units))
    watch = fcwatch.spawn("watch", "--json", "--broker", mosquitto.url)
    watch.wait_for("No agent has reported")
    assert sorted(json.loads(line)["unit"] for line in watch.out.splitlines()) == sorted(units)
