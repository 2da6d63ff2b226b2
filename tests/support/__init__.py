"""Real parts for tests and benchmarks: a broker, the installed command, a subscriber."""

from tests.support.command import Commands, Process
from tests.support.mosquitto import Mosquitto, find_mosquitto
from tests.support.subscriber import Message, Subscriber
from tests.support.waiting import free_port, wait_until

__all__ = [
    "Commands",
    "Message",
    "Mosquitto",
    "Process",
    "Subscriber",
    "find_mosquitto",
    "free_port",
    "wait_until",
]
