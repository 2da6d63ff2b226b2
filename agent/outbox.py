"""The way out for every change: into the journal first, then to the broker, in order, until acknowledged."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Container, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from typing import NamedTuple, NoReturn

import aiomqtt
import msgspec

from agent.core.mitigation import Order
from agent.journal import Entry, Forgotten, Journal, UnitRecord, key_of
from fcwatch.messages import Alarm, Command
from fcwatch.topics import Topics

BATCH, FLIGHTS = 40, 4  # publications sent together, and such batches awaiting acknowledgement
FULL = 5_000  # beyond this, whatever feeds the outbox waits
RIGHT_OF_WAY, DISK_PRIORITY = 0.003, 0.02  # seconds
DISK_PATIENCE = 5.0  # seconds that an alarm waits for a disk that hangs
RETRY = 5.0  # seconds between tries of a disk that fails


class Publication(NamedTuple):
    topic: str
    payload: bytes
    retain: bool = False


class _Item(NamedTuple):
    content: Entry | Publication
    deadline: float = float("inf")


async def publish(client: aiomqtt.Client, publications: Iterable[Publication]) -> None:
    """Send in order at QoS 1, and return once the broker has acknowledged all."""
    # gather also passes on a cancellation that aiomqtt's wait_for can swallow on Python 3.11.
    await asyncio.gather(
        *(client.publish(topic, payload, 1, retain) for topic, payload, retain in publications)
    )


class Outbox:
    def __init__(self, journal: Journal, topics: Topics) -> None:
        self.forgotten = dict(journal.forgotten)
        self._journal = journal
        self._topics = topics
        self._position = journal.position
        self._delivered = self._marked = journal.delivered
        self._fresh: list[_Item] = []
        self._committing: list[_Item] = []
        self._records: dict[str, UnitRecord] = {}
        # A command from before a restart is never sent: if the fault lasts, fresh data issues another.
        self._ready = deque(
            _Item(entry, 0) if isinstance(entry.message, Command) else _Item(entry)
            for entry in journal.undelivered
        )
        waiting = {entry.message.id for entry in journal.undelivered if isinstance(entry.message, Alarm)}
        self._retained = {
            key: {name: alarm for name, alarm in saved.alarms.items() if alarm.id not in waiting}
            for key, saved in journal.units.items()
        }
        self._to_commit, self._to_send, self._moved = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._disk = ThreadPoolExecutor(1, "journal")
        self._writing: asyncio.Future[None] | None = None
        self._written_at = 0.0
        self._flying = 0  # items at the head of `_ready` that are sent, but not acknowledged

    def __len__(self) -> int:
        return len(self._fresh) + len(self._committing) + len(self._ready)

    @property
    def problems(self) -> list[str]:
        found = [self._journal.problem] if self._journal.problem else []
        if self._writing and not self._writing.done() and time.monotonic() - self._written_at > DISK_PATIENCE:
            found.append("the journal's disk does not answer; alarms are still published")
        if self._journal.set_aside:
            found.append(f"a corrupt journal was set aside as {self._journal.set_aside.name}")
        return found

    def add(self, changes: Iterable[Alarm | Order | Forgotten]) -> None:
        for change in changes:
            self._position += 1
            if isinstance(change, Order):
                self._fresh.append(_Item(Entry(self._position, time.time(), change.command), change.deadline))
            else:
                self._fresh.append(_Item(Entry(self._position, time.time(), change)))
            if isinstance(change, Forgotten):
                self._records.pop(key_of(change), None)
                self.forgotten[key_of(change)] = change.sequence
                if len(self.forgotten) > self._journal.max_changes:
                    del self.forgotten[next(iter(self.forgotten))]
            self._to_commit.set()

    def follow(self, topic: str, message: msgspec.Struct) -> None:
        """Publish a message that is not journalled, once everything before it is safe and sent."""
        self._fresh.append(_Item(Publication(topic, msgspec.json.encode(message))))
        self._to_commit.set()

    def erase(self, alarm: Alarm) -> None:
        """Delete a retained alarm that a broker has brought back from before its unit was forgotten."""
        self._fresh.append(_Item(self._alarm(alarm)._replace(payload=b"")))
        self._to_commit.set()

    def save(self, key: str, record: UnitRecord) -> None:
        self._records[key] = record
        self._to_commit.set()

    def tidy(self) -> None:
        """Note what has been delivered, and try a failing disk again. Neither is urgent."""
        retry = self._journal.problem and time.monotonic() - self._written_at > RETRY
        if retry or self._marked != self._delivered:
            self._to_commit.set()

    async def give_way(self) -> None:
        """Let new changes out first: they take several turns of the loop, and a busy intake's are long."""
        if self._fresh:
            await self.emptied(RIGHT_OF_WAY)

    async def spare_the_disk(self) -> None:
        """Hold other writing back while changes are being journalled."""
        if self._fresh or self._committing:
            await self.emptied(DISK_PRIORITY)

    async def emptied(self, patience: float) -> None:
        """Wait until all is delivered, for so many seconds at most."""
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                await self.shorter_than(1)

    async def shorter_than(self, length: int) -> None:
        while len(self) >= length:
            self._moved.clear()
            await self._moved.wait()

    async def commit(self) -> NoReturn:
        while True:
            await self._to_commit.wait()
            self._to_commit.clear()
            self._committing, self._fresh = self._fresh, []
            entries = [item.content for item in self._committing if isinstance(item.content, Entry)]
            if entries or self._records or not self._committing:
                await self._write(entries)
            self._ready += self._committing
            self._committing = []
            self._to_send.set()

    async def deliver(
        self, client: aiomqtt.Client, served: Container[str], preface: Callable[[], list[Publication]]
    ) -> None:
        """Publish the state that was delivered before, in case the broker lost it, and then each change."""
        state = [
            alarm for key, alarms in self._retained.items() if key in served for alarm in alarms.values()
        ]
        state.sort(key=lambda alarm: alarm.sequence)
        for start in range(0, len(state), BATCH):
            await publish(client, map(self._alarm, state[start : start + BATCH]))
        # An alarm does not wait for the acknowledgement of the one before, which a broker may delay.
        flights: asyncio.Queue[tuple[asyncio.Task[None], int]] = asyncio.Queue(FLIGHTS)
        self._flying = 0
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._confirm(flights))
            while True:
                while not (batch := list(islice(self._ready, self._flying, self._flying + BATCH))):
                    self._to_send.clear()
                    await self._to_send.wait()
                now = time.monotonic()
                fresh = [out for item in batch if item.deadline > now for out in self._expand(item.content)]
                self._flying += len(batch)
                await flights.put((tasks.create_task(publish(client, [*preface(), *fresh])), len(batch)))

    async def _confirm(self, flights: asyncio.Queue[tuple[asyncio.Task[None], int]]) -> NoReturn:
        while True:
            flight, count = await flights.get()
            await flight
            for _ in range(count):
                self._note_delivery(self._ready.popleft().content)
            self._flying -= count
            self._moved.set()

    async def close(self) -> None:
        await self._write([item.content for item in self._fresh if isinstance(item.content, Entry)])
        self._disk.shutdown(wait=False)

    async def _write(self, entries: list[Entry]) -> None:
        hangs = self._writing is not None and not self._writing.done()
        records, self._records, self._marked = self._records, {}, self._delivered
        self._writing = asyncio.wrap_future(
            self._disk.submit(self._journal.write, entries, records, self._marked)
        )
        if not hangs:
            self._written_at = time.monotonic()
        done, _ = await asyncio.wait(
            [self._writing], timeout=max(0, self._written_at + DISK_PATIENCE - time.monotonic())
        )
        for writing in done:
            writing.result()

    def _note_delivery(self, content: Entry | Publication) -> None:
        if isinstance(content, Entry):
            self._delivered, message = content.position, content.message
            if isinstance(message, Alarm):
                self._retained.setdefault(key_of(message), {})[message.alarm] = message
            elif isinstance(message, Forgotten):
                self._retained.pop(key_of(message), None)

    def _expand(self, content: Entry | Publication) -> list[Publication]:
        if isinstance(content, Publication):
            return [content]
        message = content.message
        plant, unit = message.plant, message.unit
        if isinstance(message, Alarm):
            return [self._alarm(message)]
        if isinstance(message, Command):
            return [Publication(self._topics.commands(plant, unit), msgspec.json.encode(message))]
        topics = [self._topics.alarm(plant, unit, name) for name in message.alarms]
        return [Publication(topic, b"", True) for topic in (*topics, self._topics.diagnosis(plant, unit))]

    def _alarm(self, alarm: Alarm) -> Publication:
        topic = self._topics.alarm(alarm.plant, alarm.unit, alarm.alarm)
        return Publication(topic, msgspec.json.encode(alarm), True)
