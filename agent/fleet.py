"""The units that an agent serves: which are let in, and their steps and ticks together."""

import logging
import time
from collections import defaultdict

from agent.clock import clocks
from agent.core.alarms import Now
from agent.core.finding import Finding
from agent.journal import Forgotten, Saved, UnitRecord, key_of
from agent.pace import Pace
from agent.setup import Setup
from agent.telemetry.samples import Rejected
from agent.unit import Shared, Unit
from fcwatch.messages import Alarm, Source
from fcwatch.profile import NO_DATA

STRAY_AFTER = 10.0  # seconds of silence after which a unit with no verdict yet may lose its place

log = logging.getLogger(__name__)


class Fleet:
    def __init__(self, shared: Shared, saved: dict[str, Saved]) -> None:
        self.shared = shared
        self.units: dict[str, Unit] = {}
        self.by_topic: dict[str, Unit] = {}
        self.fed: set[Unit] = set()
        """Units with samples that the monitor has not stepped over yet."""
        self.unserved = {key: Saved(unit.record, dict(unit.alarms)) for key, unit in saved.items()}
        """Units in the journal that the config leaves out. They come back with their alarms if it changes."""
        self.revision = 0
        """Counts the changes to the set of units and models."""
        self.pace = Pace()
        self._spare: list[Unit] = []
        self._full = False
        self._enrol()

    @property
    def problems(self) -> list[str]:
        found = []
        if self._full and len(self.units) >= (limit := self.shared.setup.config.limits.units):
            found.append(f"new units are refused at the limit of {limit}; forget some, or raise limits.units")
        orphans = [
            key for key, saved in self.unserved.items() if any(a.active for a in saved.alarms.values())
        ]
        if orphans:
            found.append(f"active alarms on units that are no longer served: {some(orphans)}")
        now = clocks()
        if skewed := [unit.key for unit in self.units.values() if _is_skewed(unit, now)]:
            found.append(f"clock skew or old data blocks commands for {some(skewed)}")
        return found

    def is_live(self, key: str) -> bool:
        """Configured as a real unit, or fed by one."""
        settings, unit = self.shared.setup.config.units.get(key), self.units.get(key)
        if settings and not settings.simulated:
            return True
        if unit is None or unit.board.source != "live":
            return False
        return settings is None or unit.proven or unit.samples > 0

    def admit(self, key: str, source: Source, run: str | None) -> Unit:
        """A unit's first samples. A unit that has had a verdict never loses its place to a newcomer."""
        config = self.shared.setup.config
        if len(self.units) >= config.limits.units and key not in config.units:
            self._make_room()
        unit = self._add(key, Saved())
        if source != "live":
            unit.begin(source, run)
        return unit

    def note_fed(self, unit: Unit, samples: int) -> None:
        self.fed.add(unit)
        self.pace.note(samples, unit.model.profile.period)
        if self.pace.overdue:
            self.step()

    def step_if_due(self, now: float) -> None:
        """Hops that are not urgent wait for the tick."""
        if self.pace.is_due(now, urgent=self.shared.monitor.urgent):
            self.step()

    def step(self) -> None:
        """Score the windows that are due, and act on what they show."""
        urgent, began = self.shared.monitor.urgent, time.monotonic()
        found: dict[str, list[Finding]] = defaultdict(list)
        for finding in self.shared.monitor.step():
            found[finding.key].append(finding)
            self.fed.add(self.units[finding.key])
        now = clocks()
        for unit in self.fed:
            unit.settle(found.get(unit.key, ()), now)
        self.fed.clear()
        self.pace.stepped(began, urgent=urgent, fruitful=bool(found))

    def tick(self, now: Now) -> None:
        self.step()
        for unit in self.units.values():
            unit.tick(now)
        if len(self.units) >= self.shared.setup.config.limits.units:
            spare = (unit for unit in self.units.values() if self._is_spare(unit, now))
            self._spare = sorted(spare, key=lambda unit: -unit.heard)

    def forget(self, key: str, operator: str | None = None) -> None:
        self.step()
        if unit := self.units.get(key):
            unit.announce(unit.board.retire(operator))
            self._remove(unit)
        alarms = unit.board.alarms if unit else self.unserved.pop(key).alarms
        plant, _, name = key.partition("/")
        self.shared.outbox.add(
            [Forgotten(plant, name, tuple(alarms), self.shared.numbering.sequence, operator)]
        )

    def reconcile(self, alarm: Alarm) -> None:
        """Compare one of our own retained alarms with the journal; either may have lost something."""
        key, numbering = key_of(alarm), self.shared.numbering
        numbering.sequence = max(numbering.sequence, alarm.sequence)
        unit = self.units.get(key)
        known = unit.board.alarms.get(alarm.alarm) if unit else None
        if known and known.sequence >= alarm.sequence:
            return
        if alarm.sequence <= self.shared.outbox.forgotten.get(key, 0):
            self.shared.outbox.erase(alarm)
        elif self.shared.setup.model(key):
            self.step()
            unit = unit or self._add(key, Saved(UnitRecord(alarm.source, finished=alarm.source != "live")))
            unit.recover(alarm, clocks())
            if alarm.state != "normal":
                log.warning("%s: recovered %s (%s) from the broker", key, alarm.alarm, alarm.state)

    def reconfigure(self, setup: Setup) -> None:
        self.step()
        self.shared.setup = setup
        self.revision += 1
        for key, unit in list(self.units.items()):
            if model := setup.model(key):
                unit.reconfigure(model)
            else:
                self.unserved[key] = Saved(unit.record, unit.board.alarms)
                self._remove(unit)
        self._enrol()

    def _enrol(self) -> None:
        setup = self.shared.setup
        for key in (*self.unserved, *setup.config.units):
            if key not in self.units and setup.model(key):
                self._add(key, self.unserved.pop(key, Saved()))
        for key, settings in setup.config.units.items():
            if not settings.simulated and self.units[key].board.source != "live":
                self.units[key].begin("live", None)

    def _add(self, key: str, saved: Saved) -> Unit:
        model = self.shared.setup.model(key)
        assert model
        self.revision += 1
        self.units[key] = unit = Unit(key, model, saved, self.shared, clocks())
        self.by_topic[self.shared.setup.broker.topics.telemetry(unit.plant, unit.name)] = unit
        self.shared.incidents.units = len(self.units)
        return unit

    def _remove(self, unit: Unit) -> None:
        unit.close()
        self.revision += 1
        del self.units[unit.key]
        del self.by_topic[self.shared.setup.broker.topics.telemetry(unit.plant, unit.name)]

    def _make_room(self) -> None:
        now = clocks()
        while self._spare:
            unit = self._spare.pop()
            if self.units.get(unit.key) is unit and self._is_spare(unit, now):
                self.forget(unit.key)
                return
        self._full = True
        raise Rejected("the limit on units is reached")

    def _is_spare(self, unit: Unit, now: Now) -> bool:
        """A finished run, or a stray name that never gave enough data for a verdict."""
        if unit.key in self.shared.setup.config.units:
            return False
        patience = max(STRAY_AFTER, 2 * unit.model.profile.period)
        alarmed = any(name != NO_DATA for name in unit.board.alarms)
        return unit.finished or (not unit.proven and not alarmed and now.steady - unit.heard > patience)


def some(keys: list[str]) -> str:
    return ", ".join(sorted(keys)[:5]) + (f" and {len(keys) - 5} more" if len(keys) > 5 else "")


def _is_skewed(unit: Unit, now: Now) -> bool:
    if unit.mitigation is None or not unit.samples or unit.board.source == "replay":
        return False
    since = now.steady - unit.heard
    return since < unit.mitigation.permit.limits.max_age and unit.mitigation.skewed(unit.time + since, now)
