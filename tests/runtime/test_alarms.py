"""The alarm table, without a broker or a clock."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.core.alarms import AlarmBoard, Now, Refusal
from agent.core.finding import Finding
from fcwatch.messages import Action, Evidence
from fcwatch.profile import AlarmSettings
from fcwatch.profile_file import load_profile

SOFC = load_profile("sofc")
CARBON, RUPTURE = "carbon_deposition", "heat_exchanger_rupture"
NAMES = (CARBON, RUPTURE, "no_data")


def finding(alarm, active, value=700.0):
    evidence = (Evidence("reformer_temperature_3", value, 671.4, "°C"),) if active else ()
    return Finding("sofc/a1", alarm, active, 1.0, 0.99, evidence, Action(SOFC.rule(alarm).action.type, ""))


def at(seconds):
    return Now(1e9 + seconds, seconds)


@pytest.fixture
def board():
    return AlarmBoard(SOFC, "a1", "digest")


def test_cleared_alarm_waits_for_acknowledgement_with_its_evidence(board):
    raised = board.apply(finding(CARBON, True))
    cleared = board.apply(finding(CARBON, False))
    assert (cleared.state, cleared.active, cleared.evidence) == ("returned", False, raised.evidence)
    (closed,) = board.acknowledge(None, "kim")
    assert (closed.state, closed.operator, closed.occurrence) == ("normal", "kim", raised.occurrence)
    assert board.apply(finding(CARBON, True)).occurrence != raised.occurrence


def test_only_new_evidence_is_a_change(board):
    board.apply(finding(CARBON, True))
    board.acknowledge(CARBON)
    assert board.apply(finding(CARBON, True)) is None
    assert board.apply(finding(CARBON, True, 720.0)).state == "acknowledged"


def test_shutdown_latches_until_reset(board):
    board.apply(finding(RUPTURE, True))
    with pytest.raises(Refusal, match="still present"):
        board.reset(RUPTURE)
    with pytest.raises(Refusal, match="cannot be shelved"):
        board.shelve(None, 60, at(0))
    latched = board.apply(finding(RUPTURE, False))
    assert (latched.state, latched.active) == ("latched", True)
    assert board.acknowledge(None) == []
    (reset,) = board.reset(None)
    assert (reset.state, reset.active) == ("normal", False)


def test_shelved_unit_hides_faults_but_not_a_shutdown(board):
    board.shelve(None, 60, at(0))
    assert board.apply(finding(CARBON, True)).state == "shelved"
    assert board.apply(finding(RUPTURE, True)).state == "unacknowledged"
    assert board.expire_shelves(Now(2e9, 59)) == []  # a step of the wall clock ends nothing
    (back,) = board.expire_shelves(at(60))
    assert (back.alarm, back.state, back.shelved_until) == (CARBON, "unacknowledged", None)


def test_severity_override():
    board = AlarmBoard(SOFC, "a1", "digest", overrides={CARBON: AlarmSettings(severity="critical")})
    assert board.apply(finding(CARBON, True)).severity == "critical"


EVENTS = st.tuples(
    st.sampled_from(["appear", "appear", "end", "acknowledge", "reset", "shelve", "unshelve", "wait"]),
    st.sampled_from([*NAMES, None]),
    st.integers(1, 100),
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(EVENTS, min_size=10, max_size=50))
def test_no_sequence_of_events_drops_an_unacknowledged_or_latched_alarm(events):
    """The check follows only the messages, as a subscriber would, and keeps its own account."""
    board, clock, sequence = AlarmBoard(SOFC, "a1", "digest"), 0, 0
    published, present, unseen, shelves, needs_reset = {}, set(), set(), {}, False
    for event, name, number in events:
        meant, changes = set(NAMES) if name is None else {name}, []
        try:
            if event in ("appear", "end") and name:
                changes = list(filter(None, [board.apply(finding(name, event == "appear", number))]))
                if event == "appear" and name not in present:
                    needs_reset |= name == RUPTURE
                    unseen.add(name)
                present = present | meant if event == "appear" else present - meant
            elif event == "acknowledge":
                changes = board.acknowledge(name)
                unseen -= meant
            elif event == "reset":
                changes = board.reset(name)
                assert RUPTURE in meant - present
                needs_reset = False
                unseen.discard(RUPTURE)
            elif event == "shelve":
                changes = board.shelve(name, number, at(clock))
                shelves[name] = clock + number
            elif event == "unshelve":
                changes = board.unshelve(name)
                shelves = {scope: end for scope, end in shelves.items() if name not in (None, scope)}
            elif event == "wait":
                clock += number
                changes = board.expire_shelves(at(clock))
        except Refusal:
            pass
        for change in changes:
            assert change.sequence == (sequence := sequence + 1)
            published[change.alarm] = change
        assert published == board.alarms
        shelved = {n for n in NAMES if n != RUPTURE and max(shelves.get(n, 0), shelves.get(None, 0)) > clock}
        unseen -= shelved - present
        for alarm in set(NAMES) - shelved:
            state = published[alarm].state if alarm in published else "normal"
            assert state != "shelved"
            if alarm in unseen:
                assert state in ("unacknowledged", "returned", "latched")
            if alarm in present:
                assert state in ("unacknowledged", "acknowledged")
        assert all(published[alarm].active for alarm in present)
        assert needs_reset == (RUPTURE in published and published[RUPTURE].active)
