"""Keeps a `Fleet` up to date from the broker."""

import asyncio
from collections.abc import Callable

import aiomqtt

from agent.clock import clocks
from agent.console.fleet import Fleet
from agent.subscribing import UNITS_AT_ONCE, subscribe
from fcwatch.broker import Broker, reconnecting

BROKER_QUEUE = 1000  # packets that mosquitto holds for a client by default; it drops the rest unannounced
QOS = 0  # on a clean session QoS 1 adds nothing to TCP, and makes the broker queue all but 20 messages
LONGEST_BACKLOG = 60  # seconds


async def follow(broker: Broker, fleet: Fleet, on_contact: Callable[[], None], *, diagnoses: bool) -> None:
    """Run until cancelled. `on_contact` is called whenever `fleet.failure` is set or cleared."""
    topics = broker.topics
    received = 0

    class Inbox(asyncio.Queue[aiomqtt.Message]):
        """Hands each message straight on: no task for each, and no queue to grow."""

        def put_nowait(self, message: aiomqtt.Message) -> None:
            nonlocal received
            received += 1
            fleet.take(message.topic.value, message.payload, message.retain, clocks())

    async def follow_alarms(tasks: asyncio.TaskGroup) -> None:
        async with broker.client(queue_type=Inbox) as client:
            before = received
            for topic in (topics.alarm("+", "+", "+"), topics.status("+"), topics.claim("+")):
                await subscribe(client, [topic], qos=QOS)
                await _catch_up(client, topics.probe("none"))
            if received - before >= BROKER_QUEUE:  # some may have been dropped: ask again, a few at a time
                filters = [topics.alarm(*key.partition("/")[::2], "+") for key in fleet.units]
                for start in range(0, len(filters), UNITS_AT_ONCE):
                    await subscribe(client, filters[start : start + UNITS_AT_ONCE], qos=QOS)
                    await client.unsubscribe(filters[start : start + UNITS_AT_ONCE])
            fleet.failure = None
            on_contact()
            if diagnoses:
                tasks.create_task(follow_diagnoses())
            await anext(client.messages)  # the inbox keeps nothing, so this waits for the connection to fail

    async def follow_diagnoses() -> None:
        # On a connection of their own, a flood of them can neither delay an alarm nor crowd it out.
        async with broker.client(queue_type=Inbox) as client:
            await subscribe(client, [topics.diagnosis("+", "+")], qos=QOS)
            await anext(client.messages)

    async def session() -> None:
        async with asyncio.TaskGroup() as tasks:
            await follow_alarms(tasks)

    def failed(failure: str) -> None:
        fleet.disconnected(failure)
        on_contact()

    await reconnecting(broker, session, failed)


async def _catch_up(client: aiomqtt.Client, idle_topic: str) -> None:
    """Return once the retained messages are in: the broker answers an idle request after the last of them.

    While its queue is full it drops that answer too, so the request is repeated.
    """
    for tries_left in reversed(range(LONGEST_BACKLOG)):
        try:
            await client.unsubscribe(idle_topic, timeout=1)
            return
        except aiomqtt.MqttError as error:
            if isinstance(error, aiomqtt.MqttCodeError) or not tries_left:
                raise
