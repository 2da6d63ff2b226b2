"""The life cycle of an alarm, after ISA-18.2, with the latch of OPC UA Part 9.

Invariants, which the tests check over random sequences of events:

- Only an operator takes an alarm that nobody has acknowledged out of sight.
- A latching alarm becomes normal only by a reset, and only once its condition has ended.
- A latching alarm is never shelved: it is raised even on a unit that is.

An event with no row in the table changes nothing.
"""

from enum import Enum, auto

from fcwatch.messages import AlarmState


class Event(Enum):
    APPEAR = auto()
    END = auto()
    ACKNOWLEDGE = auto()
    RESET = auto()
    SHELVE = auto()
    RELEASE_PRESENT = auto()
    """The shelf ends while the condition is present."""
    RELEASE_ABSENT = auto()


Table = dict[tuple[AlarmState, Event], AlarmState]

ORDINARY: Table = {
    ("normal", Event.APPEAR): "unacknowledged",
    ("unacknowledged", Event.ACKNOWLEDGE): "acknowledged",
    ("unacknowledged", Event.END): "returned",
    ("unacknowledged", Event.SHELVE): "shelved",
    ("acknowledged", Event.END): "normal",
    ("acknowledged", Event.SHELVE): "shelved",
    ("returned", Event.APPEAR): "unacknowledged",
    ("returned", Event.ACKNOWLEDGE): "normal",
    ("returned", Event.SHELVE): "shelved",
    ("shelved", Event.APPEAR): "shelved",
    ("shelved", Event.END): "shelved",
    ("shelved", Event.RELEASE_PRESENT): "unacknowledged",
    ("shelved", Event.RELEASE_ABSENT): "normal",
}

LATCHING: Table = {
    ("normal", Event.APPEAR): "unacknowledged",
    ("unacknowledged", Event.ACKNOWLEDGE): "acknowledged",
    ("unacknowledged", Event.END): "latched",
    ("acknowledged", Event.END): "latched",
    ("latched", Event.APPEAR): "unacknowledged",
    ("latched", Event.RESET): "normal",
    # A new model can turn an ordinary alarm into a latching one.
    ("returned", Event.APPEAR): "unacknowledged",
    ("shelved", Event.APPEAR): "unacknowledged",
}
