import pytest

from agent.console.fleet import Fleet
from agent.core.alarms import Now
from fcwatch.topics import Topics
from tests.console.messages import alarm, claim, diagnosis, status, wire

NOW = Now(wall=1.8e9, steady=100)


def take(fleet, *messages, retained=False):
    for message in messages:
        fleet.take(*wire(message), retained, NOW)
    return fleet


def test_agent_that_falls_silent_is_lost():
    agent = take(Fleet(Topics()), status(time=0)).agents["gateway"]
    assert [agent.contact(Now(0, NOW.steady + wait)) for wait in (19, 21)] == ["online", "silent"]


def test_old_retained_status_is_not_taken_for_a_live_agent():
    fleet = take(Fleet(Topics()), status(time=NOW.wall - 3600), retained=True)
    assert fleet.agents["gateway"].contact(NOW) == "silent"


def test_wiped_broker_drops_no_alarm_but_a_unit_forgotten_meanwhile_goes():
    fleet = take(Fleet(Topics()), alarm("kept"), alarm("forgotten"))
    fleet.disconnected("lost")
    assert len(fleet.units) == 2
    assert list(take(fleet, claim("kept")).units) == ["sofc/kept"]
    assert fleet.units["sofc/kept"].open_alarms()


def test_unit_goes_with_its_last_retained_topic():
    fleet = take(Fleet(Topics()), alarm(), diagnosis())
    for message, left in ((alarm(), 1), (diagnosis(), 0)):
        fleet.take(wire(message)[0], b"", False, NOW)
        assert len(fleet.units) == left


@pytest.mark.parametrize(
    "payload", [b"{", b"[]", b'{"id": "\xff"}', b'{"x":' + b"[" * 100_000, wire(alarm("other"))[1]], ids=len
)
def test_unreadable_message_is_noted_and_clears_nothing(payload):
    fleet = take(Fleet(Topics()), raised := alarm())
    fleet.take(wire(raised)[0], payload, False, NOW)
    assert fleet.units["sofc/a1"].open_alarms() == [raised]
    assert list(fleet.unreadable) == [wire(raised)[0]]
