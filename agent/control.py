"""The control connection: alarms, commands and status go out; operators, controllers and peers come in."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

import aiomqtt
import msgspec

from agent import requests
from agent.clock import clocks
from agent.fleet import Fleet
from agent.outbox import FULL, Publication, publish
from agent.peers import Peers
from agent.subscribing import UNITS_AT_ONCE, subscribe
from fcwatch.messages import STATUS_EVERY, Alarm, Claim, Reply, Status

MAX_INCOMING = 2_000  # messages
MAX_PAYLOAD = 4 * 2**20  # bytes; room for the claim of a large agent
RECENTLY_FORGOTTEN = 200  # units that are looked for on a broker which may have been restored

State = Literal["online", "stopped", "offline"]


class Control:
    def __init__(
        self,
        fleet: Fleet,
        peers: Peers,
        status: Callable[[State | None], Status],
        reject: Callable[[str, str], None],
    ) -> None:
        self.connected = False
        self.reconciled = asyncio.Event()
        """Set once the broker's retained alarms have been compared with the journal."""
        self._fleet = fleet
        self._peers = peers
        self._status = status
        self._reject = reject
        self._agent, self._broker = fleet.shared.setup.agent, fleet.shared.setup.broker
        self._topics = self._broker.topics
        self._status_due = asyncio.Event()
        self._leaving = False
        self._claimed: int | None = None
        self._claimed_before: tuple[str, ...] = ()

    def report(self) -> None:
        """Publish the status now."""
        self._status_due.set()

    def leave(self) -> None:
        self._leaving = True
        self.report()

    async def session(self) -> None:
        topic, _, _ = farewell = self._status_message("offline")
        async with self._broker.client(
            f"fcwatch-{self._agent}",
            will=aiomqtt.Will(topic, farewell.payload, qos=1, retain=True),
            max_queued_incoming_messages=MAX_INCOMING,
            max_inflight_messages=0,  # the outbox sets the pace; a command must not age in paho's queue
        ) as client:
            try:
                await asyncio.gather(self._catch_up(client))  # `publish` says why it is gathered
                self.connected, self._claimed = True, None
                self.reconciled.set()
                async with asyncio.TaskGroup() as tasks:
                    delivery = self._fleet.shared.outbox.deliver(client, self._fleet.units, self._new_claim)
                    working = [tasks.create_task(job) for job in (self._listen(client), delivery)]
                    await self._keep_reporting(client)
                    for task in working:
                        task.cancel()
            finally:
                # Leaving the client's block withdraws the will, even when a failure is the cause.
                self.connected = False
                farewell = self._status_message("stopped" if self._leaving else "offline")
                with suppress(aiomqtt.MqttError):
                    await client.publish(topic, farewell.payload, 1, True, timeout=1)

    async def _catch_up(self, client: aiomqtt.Client) -> None:
        """Subscribe, and read the retained alarms of each unit that we know or claimed before."""
        topics, fleet = self._topics, self._fleet
        await self._read_retained(client, [topics.claim(self._agent)])
        forgotten = list(fleet.shared.outbox.forgotten)[-RECENTLY_FORGOTTEN:]
        keys = {
            key for key in (*self._claimed_before, *fleet.units, *forgotten) if fleet.shared.setup.model(key)
        }
        filters = [topics.alarm(plant, unit, "+") for plant, unit in (key.split("/") for key in keys)]
        for start in range(0, len(filters), UNITS_AT_ONCE):
            await self._read_retained(client, filters[start : start + UNITS_AT_ONCE])
        requests_and_answers = [topics.operator("+", "+"), topics.command_reply("+", "+")]
        await subscribe(client, [*requests_and_answers, topics.status("+"), topics.claim("+")], qos=1)

    async def _read_retained(self, client: aiomqtt.Client, filters: list[str]) -> None:
        await subscribe(client, filters, qos=0)
        await client.unsubscribe(filters)  # the retained messages come ahead of its answer
        for _ in range(len(client.messages)):
            self._receive(await anext(client.messages))

    async def _keep_reporting(self, client: aiomqtt.Client) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(STATUS_EVERY):
                    await self._status_due.wait()
            self._status_due.clear()
            if self._leaving:
                return
            await publish(client, [*self._new_claim(), self._status_message(None)])

    def _status_message(self, state: State | None) -> Publication:
        return Publication(self._topics.status(self._agent), msgspec.json.encode(self._status(state)), True)

    def _new_claim(self) -> list[Publication]:
        """Sent ahead of a unit's first alarm, so that the alarm can be found if the journal is lost."""
        if self._claimed == self._fleet.revision:
            return []
        self._claimed = self._fleet.revision
        signal_units = {
            plant: {name: signal.unit for name, signal in profile.signals.items()}
            for plant, profile in self._fleet.shared.setup.profiles.items()
        }
        claim = Claim(agent=self._agent, units=tuple(self._fleet.units), signal_units=signal_units)
        return [Publication(self._topics.claim(self._agent), msgspec.json.encode(claim), True)]

    async def _listen(self, client: aiomqtt.Client) -> None:
        async for message in client.messages:
            self._receive(message)
            await self._fleet.shared.outbox.shorter_than(2 * FULL)

    def _receive(self, message: aiomqtt.Message) -> None:
        topic, payload = message.topic.value, bytes(message.payload)
        try:
            if len(payload) > MAX_PAYLOAD:
                raise ValueError("the payload is too large")
            if payload:
                self._dispatch(topic, payload, message.retain)
        except (ValueError, RecursionError) as error:
            self._reject(topic, str(error))

    def _dispatch(self, topic: str, payload: bytes, retained: bool) -> None:
        fleet, decode = self._fleet, msgspec.json.decode
        match self._topics.levels(topic):
            case ["agents", _, "status"]:
                self._peers.note_status(decode(payload, type=Status), time.monotonic())
            case ["agents", agent, "units"] if agent == self._agent:
                self._claimed_before = decode(payload, type=Claim).units
            case ["agents", _, "units"]:
                self._peers.note_claim(decode(payload, type=Claim))
            case [plant, unit, "alarms", name] if retained:
                alarm = decode(payload, type=Alarm)
                if (alarm.agent, alarm.plant, alarm.unit, alarm.alarm) == (self._agent, plant, unit, name):
                    fleet.reconcile(alarm)
            case _ if retained:
                pass  # a retained request or answer is from some earlier time
            case [plant, unit, "operator"] if self._answers_for(f"{plant}/{unit}"):
                reply = requests.answer(fleet, f"{plant}/{unit}", payload)
                fleet.shared.outbox.follow(self._topics.operator_reply(plant, unit), reply)
            case [plant, unit, "commands", "reply"] if served := fleet.units.get(f"{plant}/{unit}"):
                served.answer(decode(payload, type=Reply), clocks())

    def _answers_for(self, key: str) -> bool:
        if key in self._fleet.unserved:
            return not self._peers.serve(key, time.monotonic())
        return key in self._fleet.units
