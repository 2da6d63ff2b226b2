"""The journal, on real files."""

import resource
import signal
import sqlite3
from contextlib import closing, contextmanager

import pytest

from agent.core.alarms import AlarmBoard, Numbering
from agent.core.finding import Finding
from agent.journal import Entry, Forgotten, Journal, UnitRecord, read_history
from fcwatch.errors import InputError, OperationError
from fcwatch.messages import Action
from fcwatch.profile_file import load_profile


class Changes:
    def __init__(self):
        self.board = AlarmBoard(load_profile("sofc"), "a1", "digest", numbering=Numbering())

    def __call__(self, alarm, active):
        change = self.board.apply(
            Finding("", alarm, active, len(self.board.alarms), 1, (), Action("inspect", ""))
        )
        return [Entry(change.sequence, 0.0, change)]

    def acknowledge(self, alarm):
        return [Entry(change.sequence, 0.0, change) for change in self.board.acknowledge(alarm)]


@pytest.fixture
def change():
    return Changes()


@contextmanager
def disk_full():
    """The kernel refuses to let any file of this process grow."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def positions(journal):
    return [entry.position for entry in read_history(journal.path)]


def test_state_and_undelivered_changes_survive(tmp_path, change):
    record = UnitRecord("simulated", "run-1", shelves={"*": (2e9, 60)})
    with closing(Journal(tmp_path, 100)) as journal:
        journal.write(change("anomaly", True), {"sofc/a1": record}, delivered=1)
        journal.write(last := change("anomaly", False))
    with closing(Journal(tmp_path, 100)) as journal:
        assert (journal.undelivered, journal.sequence) == (last, 2)
        assert (journal.units["sofc/a1"].record, journal.units["sofc/a1"].alarms) == (
            record,
            change.board.alarms,
        )
        journal.write([Entry(3, 0.0, Forgotten("sofc", "a1", ("anomaly",), 2))])
    with closing(Journal(tmp_path, 100)) as journal:
        assert (journal.units, journal.forgotten) == ({}, {"sofc/a1": 2})


def test_pruning_spares_what_is_open_or_undelivered(tmp_path, change):
    with closing(Journal(tmp_path, 10)) as journal:
        journal.write(change("carbon_deposition", True))
        for _ in range(20):
            journal.write(change("anomaly", True) + change("anomaly", False) + change.acknowledge("anomaly"))
        assert positions(journal) == list(range(1, 62))
        journal.write(delivered=30)
        assert positions(journal) == [1, *range(31, 62)]
        journal.write(delivered=61)
        assert positions(journal) == [1, *range(52, 62)]


def test_full_disk_is_reported_and_caught_up_with(tmp_path, change):
    with closing(Journal(tmp_path, 100)) as journal:
        with disk_full():
            journal.write(change("anomaly", True))
        assert "cannot be written" in journal.problem
        journal.write(change("anomaly", False))
        assert (journal.problem, positions(journal)) == (None, [1, 2])


def test_state_is_read_from_a_full_disk(tmp_path, change):
    with closing(Journal(tmp_path, 100)) as journal:
        journal.write(change("anomaly", True))
    with disk_full():
        journal = Journal(tmp_path, 100)
    with closing(journal):
        assert journal.problem
        assert (journal.units["sofc/a1"].alarms, journal.set_aside) == (change.board.alarms, None)


@pytest.mark.parametrize("offset", [0, 4096])
def test_corrupt_journal_is_set_aside_whole(tmp_path, change, offset):
    with closing(Journal(tmp_path, 100)) as journal:
        journal.write(change("anomaly", True))
    damaged = bytearray(journal.path.read_bytes())
    damaged[offset : offset + 200] = b"\xff" * 200
    journal.path.write_bytes(damaged)
    with closing(Journal(tmp_path, 100)) as journal:
        assert journal.set_aside.read_bytes() == damaged
        assert (journal.problem, journal.units, positions(journal)) == (None, {}, [])


def test_newer_format_is_refused_untouched(tmp_path):
    with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as db:
        db.execute("PRAGMA user_version = 2")
    before = (tmp_path / "journal.sqlite").read_bytes()
    with pytest.raises(InputError, match="format 2"):
        Journal(tmp_path, 100)
    assert (tmp_path / "journal.sqlite").read_bytes() == before


def test_second_agent_on_the_folder_is_refused(tmp_path):
    with closing(Journal(tmp_path, 100)), pytest.raises(OperationError, match="another agent"):
        Journal(tmp_path, 100)
