"""Publishes one run to a broker: on time, no faster than the agent takes it in, and with an end."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import aiomqtt
import msgspec

from fcwatch.broker import Broker, reconnecting
from fcwatch.errors import OperationError
from fcwatch.messages import Command, Progress, Reply, Source
from fcwatch.profile import Profile
from fcwatch.progress import progress_bar
from simulator_bridge.receipts import Receipts
from simulator_bridge.telemetry import Message, Rows, Telemetry

FAREWELL = 2.0  # s allowed for ending a run that is interrupted

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Feed:
    """A run to publish."""

    profile: Profile
    unit: str
    source: Source
    blocks: Iterable[Rows]
    """Drawn only as they fall due, so that a simulated plant can react to a command."""
    total: int | None
    """Samples, if the run has an end."""
    obey: Callable[[Command], Reply] | None = None


class Publisher:
    def __init__(
        self, broker: Broker, feed: Feed, *, speed: float, needs_agent: bool, patience: float
    ) -> None:
        self._broker, self._feed, self._patience = broker, feed, patience
        self._address = (feed.profile.name, feed.unit)
        self._topic = broker.topics.telemetry(*self._address)
        self._telemetry = Telemetry(feed.profile, feed.source)
        self._messages = self._telemetry.messages(feed.blocks, speed)
        self._receipts = Receipts(*self._address, speed=speed, required=needs_agent, patience=patience)
        self._next: Message | None = None  # kept until the broker has it, through a reconnection
        self._started: float | None = None
        self._lost_since: float | None = None

    async def run(self) -> None:
        await reconnecting(self._broker, self._session, self._on_failure)

    def _on_failure(self, failure: str) -> None:
        if self._started is None:
            raise OperationError(failure)
        if self._receipts.strict:
            raise OperationError(f"{failure}, with {self._receipts.taken:,} samples taken in; run this again")
        self._lost_since = self._lost_since or time.monotonic()
        if time.monotonic() - self._lost_since > self._patience:
            raise OperationError(f"{failure}; gave up after {self._patience:g} s")

    async def _session(self) -> None:
        async with self._broker.client(timeout=max(self._patience, 10)) as client:
            topics = self._broker.topics
            await client.subscribe(topics.progress(*self._address), qos=1)
            if self._feed.obey:
                await client.subscribe(topics.commands(*self._address), qos=1)
            if self._started is None:
                log.info("Publishing to %s on %s", self._topic, self._broker.url)
                self._started = time.monotonic()
            self._lost_since = None

            jobs = [
                asyncio.create_task(job) for job in (self._listen(client), self._send(client, self._started))
            ]
            try:
                done, _ = await asyncio.wait(jobs, return_when=asyncio.FIRST_COMPLETED)
                for job in done:
                    job.result()
            except (asyncio.CancelledError, OperationError):
                await _cancel(jobs)
                # Without its end, the agent would raise no_data for this unit.
                with contextlib.suppress(aiomqtt.MqttError):
                    await client.publish(self._topic, self._telemetry.end, qos=1, timeout=FAREWELL)
                raise
            finally:
                await _cancel(jobs)

    async def _send(self, client: aiomqtt.Client, started: float) -> None:
        receipts = self._receipts
        with progress_bar("Publishing", self._feed.total, "samples") as bar:
            bar.update(receipts.sent)
            while True:
                if self._next is None:
                    await receipts.wait_for_room()
                    if (message := next(self._messages, None)) is None:
                        break
                    self._next = message
                await asyncio.sleep(started + self._next.due - time.monotonic())
                receipts.note_sending(self._next.samples)
                await client.publish(self._topic, self._next.payload, qos=1)
                bar.update(self._next.samples)
                self._next = None
        await client.publish(self._topic, self._telemetry.end, qos=1)
        await receipts.wait_for_finish()

    async def _listen(self, client: aiomqtt.Client) -> None:
        topics = self._broker.topics
        async for message in client.messages:
            if message.retain:  # from before this run, and perhaps long before
                continue
            try:
                if message.topic.value == topics.progress(*self._address):
                    progress = msgspec.json.decode(message.payload, type=Progress)
                    if progress.run == self._telemetry.run:
                        self._receipts.note_progress(progress)
                elif message.topic.value == topics.commands(*self._address) and self._feed.obey:
                    command = msgspec.json.decode(message.payload, type=Command)
                    if command.expires >= time.time():
                        reply = msgspec.json.encode(self._feed.obey(command))
                        await client.publish(topics.command_reply(*self._address), reply, qos=1)
            except (ValueError, RecursionError) as error:
                log.warning("Ignored an unreadable message on %s: %s", message.topic, error)


async def _cancel(jobs: list[asyncio.Task[None]]) -> None:
    # On Python 3.11, a publish that is acknowledged just as it is cancelled swallows the cancellation.
    while running := [job for job in jobs if job.cancel()]:
        await asyncio.wait(running, timeout=0.05)
    await asyncio.gather(*jobs, return_exceptions=True)
