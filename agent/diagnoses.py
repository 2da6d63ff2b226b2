"""Publishes each unit's diagnosis: at a set interval while data comes, and sooner when it changes."""

import random
from typing import NamedTuple

import msgspec

from agent.core.alarms import Now
from agent.fleet import Fleet
from agent.intake import Intake


class _Sent(NamedTuple):
    gist: object
    heard: float
    next_due: float


class Diagnoses:
    def __init__(self, fleet: Fleet, intake: Intake) -> None:
        self._fleet = fleet
        self._intake = intake
        self._sent: dict[str, _Sent] = {}

    def start_over(self) -> None:
        """The broker may have lost what it retained."""
        self._sent.clear()

    def publish(self, now: Now) -> None:
        setup, units = self._fleet.shared.setup, self._fleet.units
        topics, interval = setup.broker.topics, setup.config.diagnosis_interval
        for key in self._sent.keys() - units.keys():
            # Behind any diagnosis still on its way, which the other connection's deletion could overtake.
            plant, _, name = key.partition("/")
            self._intake.publish(topics.diagnosis(plant, name), b"", retain=True)
            del self._sent[key]
        for key, unit in units.items():
            if not unit.samples:
                continue
            gist = (unit.track.diagnosis, unit.is_silent(now), unit.run, *unit.board.shelves.values())
            sent = self._sent.get(key)
            if sent and sent.gist == gist and (sent.heard == unit.heard or now.steady < sent.next_due):
                continue
            topic = topics.diagnosis(unit.plant, unit.name)
            self._intake.publish(topic, msgspec.json.encode(unit.diagnosis(now)), retain=True)
            # Units that change together are spread out, or their turns would hold up an alarm.
            wait = interval * (0.95 if sent and sent.gist == gist else random.uniform(0.5, 1.5))
            self._sent[key] = _Sent(gist, unit.heard, now.steady + wait)
