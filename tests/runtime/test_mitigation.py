"""When advice becomes a command, without a broker or a clock."""

import math

import pytest
from msgspec.structs import replace

from agent.core.alarms import AlarmBoard, Now, Numbering
from agent.core.finding import Finding
from agent.core.mitigation import CommandLimits, Feed, Mitigation, Order, Permit
from fcwatch.messages import Action, Reply
from fcwatch.profile import ADJUST_WATER, SHUT_DOWN
from fcwatch.profile_file import load_profile

CARBON, RUPTURE = "carbon_deposition", "heat_exchanger_rupture"
STOP = Action(SHUT_DOWN, "Stop.")
WATER = Action(ADJUST_WATER, "More water.", ratio=1.0, target_ratio=3.0, water_flow=7.5)


class Plant:
    def __init__(self, source="live", actions=(SHUT_DOWN, ADJUST_WATER), simulated=False, fitted=True):
        numbering = Numbering()
        self.board = AlarmBoard(load_profile("sofc"), "a1", "digest", source=source, numbering=numbering)
        self.mitigation = Mitigation(
            self.board, Permit(actions, simulated, fitted, CommandLimits()), numbering
        )
        self.shown, self.water, self.clock, self.age, self.quiet, self.doubted = {}, 2.5, 0, 0, 0, -math.inf

    @property
    def now(self):
        return Now(1e9 + self.clock, self.clock)

    @property
    def feed(self):
        signals = {"water_flow": self.water}
        return Feed(self.present, signals, self.now.wall - self.age, self.clock - self.quiet, self.doubted)

    def present(self, alarm):
        action = self.shown.get(alarm)
        return action and Finding("sofc/a1", alarm, True, self.now.wall - self.age, 1.0, (), action)

    def show(self, alarm, action):
        self.shown[alarm] = action
        self.board.apply(self.present(alarm))
        return self

    def commands(self, after=0):
        self.clock += after
        return [out.command for out in self.mitigation.review(self.feed, self.now) if isinstance(out, Order)]

    def answer(self, command, accepted=True, reason=""):
        return self.mitigation.answer(
            Reply(id=command.id, accepted=accepted, reason=reason), self.feed, self.now
        )


def test_unanswered_command_is_issued_anew_only_while_the_fault_shows():
    plant = Plant().show(RUPTURE, STOP)
    (first,) = plant.commands()
    assert first.expires == first.issued + 10
    assert plant.commands(after=9) == []
    (second,) = plant.commands(after=1)
    assert second.id != first.id
    assert plant.board.alarms[RUPTURE].command.state == "unanswered"
    plant.shown.clear()
    assert plant.commands(after=100) == []


@pytest.mark.parametrize(("accepted", "state"), [(True, "accepted"), (False, "refused")])
def test_answer_is_shown_and_ends_the_asking(accepted, state):
    plant = Plant().show(RUPTURE, STOP)
    (command,) = plant.commands()
    assert plant.answer(replace(command, id="another")) is None
    outcome = plant.answer(command, accepted, "why").command
    assert (outcome.state, outcome.reason) == (state, "why")
    assert plant.commands(after=1000) == []


def test_water_rises_in_bounded_steps_at_a_bounded_rate():
    plant = Plant().show(CARBON, WATER).show("low_water_to_carbon", WATER)
    (first,) = plant.commands()
    assert first.action.water_flow == 5.5
    plant.answer(first)
    plant.water = 5.5
    assert plant.commands(after=29) == []
    (second,) = plant.commands(after=1)
    assert second.action == WATER
    plant.answer(second)
    plant.water = 7.5
    assert plant.commands(after=100) == []


@pytest.mark.parametrize(("flow", "advised", "asked"), [(11, 50, [12]), (8, 7.5, []), (None, 7.5, [])])
def test_water_is_never_lowered_guessed_or_raised_past_the_maximum(flow, advised, asked):
    plant = Plant().show(CARBON, replace(WATER, water_flow=advised))
    plant.water = flow
    assert [command.action.water_flow for command in plant.commands()] == asked


def test_shutdown_outranks_water():
    plant = Plant().show(CARBON, WATER).show(RUPTURE, STOP)
    assert [command.action for command in plant.commands()] == [STOP]


@pytest.mark.parametrize(
    ("unit", "telemetry", "reason"),
    [
        ({"source": "replay", "simulated": True}, {}, "replayed"),
        ({"source": "simulated"}, {}, "not configured as simulated"),
        ({"simulated": True, "fitted": False}, {}, "not fitted"),
        ({}, {"age": 31}, "clock"),
        ({}, {"age": -31}, "clock"),
        ({}, {"quiet": 31}, "clock"),
        ({"source": "simulated", "simulated": True}, {"age": 31}, "clock"),
        ({}, {"doubted": -35}, "retained or had no time"),
    ],
)
def test_blocked_command_says_why(unit, telemetry, reason):
    plant = Plant(**unit).show(RUPTURE, STOP)
    vars(plant).update(telemetry)
    assert plant.commands() == []
    assert reason in plant.board.alarms[RUPTURE].command.reason


def test_shelf_blocks_commands_until_it_ends():
    plant = Plant()
    plant.board.shelve(None, 60, plant.now)
    assert plant.show(RUPTURE, STOP).commands() == []
    plant.board.unshelve(None)
    assert len(plant.commands()) == 1


@pytest.mark.parametrize("alarm", ["anomaly", "sensor_fault", "no_data"])
def test_doubtful_alarms_never_command_whatever_their_action(alarm):
    assert Plant().show(alarm, STOP).commands() == []


def test_action_that_is_not_listed_stays_advice():
    plant = Plant(actions=[ADJUST_WATER]).show(RUPTURE, STOP)
    assert plant.commands() == []
    assert plant.board.alarms[RUPTURE].command is None
