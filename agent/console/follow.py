"""Keeps a `Fleet` up to date from the broker."""

import asyncio
import time
from collections.abc import Callable

import aiomqtt

from agent.console.fleet import Fleet
from agent.core.alarms import Now
from fcwatch.broker import Broker, reconnecting

BROKER_QUEUE = 1000  # messages that mosquitto holds for a client by default; it drops the rest unannounced
UNITS_A_REQUEST = 50  # so that all their alarms fit in that queue


def now() -> Now:
    return Now(time.time(), time.monotonic())


async def follow(broker: Broker, fleet: Fleet, on_contact: Callable[[], None], *, diagnoses: bool) -> None:
    """Run until cancelled. `on_contact` is called whenever `fleet.failure` is set or cleared."""
    topics = broker.topics
    received = 0

    class Inbox(asyncio.Queue[aiomqtt.Message]):
        """Hands each message straight on: no task for each, and no queue to grow."""

        def put_nowait(self, message: aiomqtt.Message) -> None:
            nonlocal received
            received += 1
            fleet.take(message.topic.value, message.payload, message.retain, now())

    async def subscribe(client: aiomqtt.Client, *filters: str) -> int:
        """Return, once the retained messages are in, how many came."""
        before = received
        # QoS 0: on a clean session QoS 1 adds nothing to TCP, and makes the broker queue all but 20.
        granted = await client.subscribe([(topic, 0) for topic in filters])
        if any(getattr(code, "is_failure", False) for code in granted):
            raise aiomqtt.MqttError from PermissionError(f"this user may not subscribe to {filters[0]}")
        # The broker answers in order, so this idle request returns after the last retained message.
        await client.unsubscribe(topics.probe("none"))
        return received - before

    async def session() -> None:
        async with broker.client(queue_type=Inbox) as client:
            await subscribe(client, topics.status("+"))
            alarms = await subscribe(client, topics.alarm("+", "+", "+"))
            if diagnoses:
                await subscribe(client, topics.diagnosis("+", "+"))
            await subscribe(client, topics.claim("+"))
            if alarms >= BROKER_QUEUE:  # some may have been dropped, so ask again a few units at a time
                filters = [topics.alarm(*key.partition("/")[::2], "+") for key in fleet.units]
                for start in range(0, len(filters), UNITS_A_REQUEST):
                    await client.subscribe([(topic, 0) for topic in filters[start : start + UNITS_A_REQUEST]])
                    await client.unsubscribe(filters[start : start + UNITS_A_REQUEST])
            fleet.failure = None
            on_contact()
            await anext(client.messages)  # the inbox keeps nothing, so this waits for the connection to fail

    def failed(failure: str) -> None:
        fleet.disconnected(failure)
        on_contact()

    await reconnecting(broker, session, failed)
