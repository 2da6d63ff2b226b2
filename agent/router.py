"""Takes each telemetry message to its unit, or rejects it, and tells a run's sender how far it has got."""

import logging
import math
import re
import time
from collections.abc import Callable

import msgspec
from paho.mqtt.matcher import MQTTMatcher

from agent.fleet import Fleet
from agent.telemetry.mapped import MappedDecoder
from agent.telemetry.native import NativeDecoder
from agent.telemetry.samples import Rejected, Row, Samples
from agent.unit import Unit
from fcwatch.messages import Progress, Source
from fcwatch.model import Model, Network
from fcwatch.text import harmless

LOG_EVERY = 10.0  # seconds between lines about rejected messages
ASSEMBLY = 5.0  # seconds that a sample may take to be put together from several messages
CLOCK_STEP = 10.0  # seconds between samples' times
STREAMING = 5.0  # seconds since a unit's last sample
PROGRESS_SAMPLES, PROGRESS_SECONDS = 20, 0.2  # a run's sender hears after either

_NOT_LIVE = re.compile(rb'"source"\s*:\s*"(?i:simulated|replay)"')

log = logging.getLogger(__name__)


class Router:
    def __init__(
        self, fleet: Fleet, publish: Callable[[str, bytes], None], finished: Callable[[], None]
    ) -> None:
        self.samples = self.rejected = 0
        self._fleet = fleet
        self._publish = publish
        self._finished = finished
        self._logged = self._retained_at = -math.inf
        self._unreported: set[Unit] = set()
        self._reported: dict[Unit, tuple[int, float]] = {}
        self._mapped: list[MappedDecoder] = []
        self._mapped_for: object = None
        self.reconfigure()

    @property
    def filters(self) -> list[str]:
        setup = self._fleet.shared.setup
        native = [self._topics.telemetry(*pair.split("/")) for pair in setup.filters]
        return [*native, *(source.topic for source in setup.config.sources)]

    def reconfigure(self) -> None:
        setup = self._fleet.shared.setup
        self._topics = setup.broker.topics
        self._native: dict[Network, NativeDecoder] = {}
        # Kept where possible, since a change-only tag may not be sent again for minutes.
        sources = setup.config.sources
        basis = (sources, setup.profiles)
        if basis != self._mapped_for:
            self._mapped, self._mapped_for = [setup.mapped_decoder(i) for i in range(len(sources))], basis
            for unit in self._fleet.units.values():
                if unit.held:
                    unit.expect_held_values(False)
        self._matcher = MQTTMatcher()  # type: ignore[no-untyped-call]
        for topic in {source.topic for source in sources}:
            self._matcher[topic] = [index for index, source in enumerate(sources) if source.topic == topic]

    def receive(self, topic: str, payload: bytes, retained: bool) -> None:
        try:
            # All that comes through `sources` counts as live, and may move a valve.
            if (
                self._mapped
                and not _NOT_LIVE.search(payload)
                and self._receive_mapped(topic, payload, retained)
            ):
                return
            unit = self._fleet.by_topic.get(topic)
            key, model = (unit.key, unit.model) if unit else self._look_up(topic)
            decoder = self._native.get(model.network) or self._new_decoder(model)
            # A retained message comes again with each connection, and must not end an alarm raised since.
            if not (retained and unit and (unit.samples or unit.board.alarms)):
                self._deliver(key, unit, decoder.decode(payload, time.time()), retained)
        except Rejected as reason:
            self.reject(topic, str(reason))

    def flush(self) -> None:
        """Release samples put together from several messages, and report the progress of runs."""
        for index, decoder in enumerate(self._mapped):
            self._deliver_mapped(index, decoder.flush(time.time()))
        now = time.monotonic()
        for unit in list(self._unreported):
            samples, when = self._reported.get(unit, (0, -math.inf))
            if unit.run is None or unit.finished:
                self._unreported.remove(unit)
            elif unit.samples - samples >= PROGRESS_SAMPLES or now - when >= PROGRESS_SECONDS:
                progress = Progress(run=unit.run, samples=unit.samples)
                self._publish(self._topics.progress(unit.plant, unit.name), msgspec.json.encode(progress))
                self._reported[unit] = unit.samples, now
                self._unreported.remove(unit)

    def tick(self, now: float) -> None:
        self._reported = {
            unit: last for unit, last in self._reported.items() if now - last[1] < PROGRESS_SECONDS
        }

    @property
    def has_waiting(self) -> bool:
        return bool(self._unreported or self._mapped)

    def reject(self, topic: str, reason: str) -> None:
        self.rejected += 1
        if (now := time.monotonic()) - self._logged >= LOG_EVERY:
            self._logged = now
            log.warning(
                "rejected a message on %r: %s (%d in all)",
                topic[:200],
                harmless(reason[:300]),
                self.rejected,
            )

    def _look_up(self, topic: str) -> tuple[str, Model]:
        key = "/".join(levels := self._topics.levels(topic)[:-1])
        if len(levels) != 2 or topic != self._topics.telemetry(*levels):
            raise Rejected("not a telemetry topic; `sources` take no simulated or replayed samples")
        if model := self._fleet.shared.setup.model(key):
            return key, model
        raise Rejected("no model for this plant, or not a name for a unit")

    def _new_decoder(self, model: Model) -> NativeDecoder:
        return self._native.setdefault(model.network, NativeDecoder(model.profile))

    def _receive_mapped(self, topic: str, payload: bytes, retained: bool) -> bool:
        indices = [index for group in self._matcher.iter_match(topic) for index in group]  # type: ignore[no-untyped-call]
        reasons = []
        for index in indices:
            if retained:
                if not self._mapped[index].holds:
                    continue  # only a tag that is sent on change has its present value there
                self._retained_at = time.monotonic()
            try:
                self._deliver_mapped(index, self._mapped[index].decode(topic, payload, time.time()))
            except Rejected as reason:
                reasons.append(reason)
        if reasons and len(reasons) == len(indices):
            raise reasons[0]
        return bool(indices)

    def _deliver_mapped(self, index: int, decoded: list[tuple[str, Samples]]) -> None:
        setup = self._fleet.shared.setup
        # A retained value can wait in the decoder, and come out in a later sample.
        retained = time.monotonic() - self._retained_at < ASSEMBLY
        for name, samples in decoded:
            key = f"{setup.config.sources[index].plant}/{name}"
            if setup.model(key) is None:
                continue  # one message can carry another agent's units too
            try:
                self._deliver(key, self._fleet.units.get(key), samples, retained, self._mapped[index].holds)
            except Rejected as reason:
                self.reject(key, str(reason))

    def _deliver(
        self, key: str, unit: Unit | None, samples: Samples, retained: bool, held: bool = False
    ) -> None:
        rows, source, run, timed, end = samples
        now = time.monotonic()
        if source == "live":
            run, end = None, False  # a plant's own `run` tag must never wipe its alarms
            if not rows or unit is None or unit.run or abs(rows[0][0] - unit.time) > CLOCK_STEP:
                _refuse_scraps(unit, rows, timed or held, now)
        if unit is None or source != unit.board.source or run != unit.run:
            unit = self._switch(key, unit, source, run)
        if (
            held and not unit.held
        ):  # for good: each switch empties the windows, and a unit may have two sources
            self._fleet.step()
            unit.expect_held_values(held)
        if rows:
            unit.take(rows, now)
            if retained or not timed:
                unit.doubted = now
            self.samples += len(rows)
            self._fleet.note_fed(unit, len(rows))
        if end:
            self._finish(unit)
        elif run is not None:
            self._unreported.add(unit)

    def _switch(self, key: str, unit: Unit | None, source: Source, run: str | None) -> Unit:
        try:
            if source != "live" and self._fleet.is_live(key):
                raise Rejected(f"{key} is a live unit, so {source} samples are refused; use another --unit")
            if unit is None:
                return self._fleet.admit(key, source, run)
            if run is not None and run == unit.abandoned_run:
                raise Rejected(f"a newer run has taken over {key}; use another --unit")
        except Rejected as reason:
            if run is not None:
                refusal = Progress(run=run, samples=0, refused=str(reason))
                self._publish(self._topics.progress(*key.split("/")), msgspec.json.encode(refusal))
            raise
        self._fleet.step()
        unit.begin(source, run)
        self._reported.pop(unit, None)
        return unit

    def _finish(self, unit: Unit) -> None:
        self._fleet.step()
        unit.finished = True
        unit.save()
        unit.flush_incidents()
        self._finished()
        if unit.run is not None:
            progress = Progress(run=unit.run, samples=unit.samples, finished=True)
            self._fleet.shared.outbox.follow(self._topics.progress(unit.plant, unit.name), progress)


def _refuse_scraps(unit: Unit | None, rows: list[Row], timed: bool, now: float) -> None:
    """A scrap of a sample must not create a unit, take over a run, or step the clock of a good stream."""
    readings = max((sum(map(math.isfinite, row[1:])) for row in rows[:1] + rows[-1:]), default=0)
    if not rows or (unit is None and not readings and len(rows) == 1):
        raise Rejected("the payload holds no reading")
    if unit and unit.samples and not unit.finished and now - unit.heard < STREAMING:
        loses_time = not timed and unit.doubted < unit.heard and unit.board.source == "live"
        if loses_time or 2 * readings < len(rows[0]) - 1:
            raise Rejected("the sample lacks its time or most signals, and does not fit the unit's stream")
