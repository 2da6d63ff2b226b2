"""The telemetry connection: paho on the event loop, drained in batches.

Waking for each message costs more than handling it, so the socket is left alone for a moment after each
drain. A QoS 1 burst is different: a broker sends only a small window of unacknowledged messages, and
discards what overflows the queue behind it. So the pause shrinks to a nap, or to nothing if the window fills
even then, and reading comes before handling, up to a bounded backlog. Beyond that, the broker is held back.
"""

import asyncio
import io
import select
import socket
import sys
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, NoReturn

import paho.mqtt.client as paho
from aiomqtt import MqttError
from aiomqtt.exceptions import MqttConnectError
from paho.mqtt.enums import MQTTErrorCode

from agent.subscribing import refused_subscription
from fcwatch.broker import KEEPALIVE, Broker

PAUSE = 0.0145  # seconds from drain to drain; 1,000 messages a second then stay inside the window
LONG_PAUSE = 0.028  # for QoS 0, which has no window
LONGEST_PAUSE = 0.04  # a burst that begins meanwhile must fit the broker's queue
NAP, NO_NAPS = 0.0008, 0.05  # seconds: the pause within a burst, and the time without after one that failed
WINDOW = 20  # mosquitto's default max_inflight_messages
BURST_GRACE, MAX_BURST_GRACE = 0.012, 0.2  # seconds without a pause that each full window earns, and in all
ROUND_TRIP = 0.002  # seconds
SLICE_MESSAGES, SLICE_BYTES = 250, 2**20  # read before the event loop gets a turn
CHUNK = 128 * 1024  # bytes; more than a TLS record, so that none is left half read
MAX_BACKLOG = 4 * 2**20  # bytes taken from the broker ahead of their handling
OVERHEAD = 200  # bytes that Python adds to a message in the backlog
MAX_UNSENT = 8 * 2**20  # bytes; a broker that leaves this much unread has hung
PROBE_EVERY = 1.0  # seconds


class Rest(NamedTuple):
    until: float
    """On the monotonic clock. Nothing that is read earlier would be judged earlier."""
    pressing: bool
    """Samples wait for that moment."""


def _hasten_ack(sock: Any) -> None:
    """mosquitto holds back all but its first small packet until TCP acknowledges that one (Nagle)."""
    if sys.platform == "linux":
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


class _Buffers:
    """paho reads a packet in three system calls and acknowledges it in a fourth; this makes two a batch.

    paho has no hook for its socket, so this stands in for the two private methods that touch it.
    """

    def __init__(self, client: paho.Client) -> None:
        self.dry = False
        self.bytes_read = 0
        self.failure: OSError | None = None
        self._client = client
        self._inbox = io.BytesIO()
        self._unsent = bytearray()
        self._recv, self._send = client._sock_recv, client._sock_send
        vars(client).update(_sock_recv=self._read, _sock_send=self._write)
        # With this callback set, paho queues its packets until `loop_write`.
        client.on_socket_register_write = lambda *_: None

    @property
    def stuck(self) -> bool:
        return len(self._unsent) > MAX_UNSENT

    def flush(self) -> None:
        self._client.loop_write()
        with suppress(BlockingIOError):
            while self._unsent:
                del self._unsent[: self._send(bytes(self._unsent))]

    def _read(self, size: int) -> bytes:
        if data := self._inbox.read(size):
            return data
        try:
            chunk = self._recv(CHUNK)
            _hasten_ack(self._client.socket())
        except BlockingIOError:
            self.dry = True
            raise
        except OSError as error:
            self.failure = error
            raise
        self.bytes_read += len(chunk)
        self._inbox = io.BytesIO(chunk)
        return self._inbox.read(size)

    def _write(self, packet: bytes) -> int:
        self._unsent += packet
        return len(packet)


class Intake:
    """Gives each message to `receive`, and awaits `drained` after each batch, which says when to go on."""

    def __init__(
        self,
        agent: str,
        receive: Callable[[str, bytes, bool], None],
        drained: Callable[[], Awaitable[Rest]],
        subscribed: Callable[[], None],
    ) -> None:
        self.online = False
        self.batches = 0
        self._agent = agent
        self._receive = receive
        self._drained = drained
        self._subscribed = subscribed
        self._client: paho.Client | None = None
        self._backlog: deque[tuple[str, bytes, bool]] = deque()
        self._backlog_bytes = 0
        self._filters: set[str] = set()
        self._refusal: MqttError | None = None
        self._wake = asyncio.Event()
        self._unpaused = 0  # QoS 1 messages since the last pause or full window
        self._probe_topic = ""
        self._probes: deque[float] = deque()
        self._probed = self._round_trip = 0.0

    @property
    def lag(self) -> float:
        """How long a message to ourselves takes through the broker's queue for this connection."""
        return max(self._round_trip, time.monotonic() - self._probes[0] if self._probes else 0)

    def listen_to(self, filters: Sequence[str]) -> None:
        old, self._filters = self._filters, set(filters)
        if self._client and self._client.is_connected():
            if new := self._filters - old:
                self._client.subscribe([(topic, 1) for topic in new])
            if gone := old - self._filters:
                self._client.unsubscribe(list(gone))
            self.wake()

    def publish(self, topic: str, payload: bytes, *, retain: bool = False) -> None:
        """Send at QoS 0 with the next batch of acknowledgements: for what a later message supersedes."""
        if self._client and self.online:
            self._client.publish(topic, payload, retain=retain)
            self._client.loop_write()  # into our buffer: in paho's queue it takes several times its size

    def wake(self) -> None:
        """Have a batch soon, even an empty one."""
        self._wake.set()

    def hand_over(self, most: int | None = None) -> None:
        """Pass on the oldest messages that are read and acknowledged."""
        backlog = self._backlog
        for _ in range(min(len(backlog), most or len(backlog))):
            topic, payload, retained = backlog.popleft()
            self._backlog_bytes -= len(topic) + len(payload) + OVERHEAD
            if topic == self._probe_topic:
                self._on_probe(payload)
            else:
                self._receive(topic, payload, retained)

    async def session(self, broker: Broker) -> NoReturn:
        client = broker.paho_client(f"fcwatch-{self._agent}-telemetry")
        buffers = _Buffers(client)
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message = lambda _, __, got: self._keep(got._topic, bytes(got.payload), got.retain)
        vars(client).update(_handle_publish=partial(self._on_publish, client))
        self._probe_topic, self._refusal = broker.topics.probe(self._agent), None
        try:
            await asyncio.to_thread(client.reconnect)
            self._client = client
            await self._pump(client, buffers)
        except OSError as error:
            raise MqttError(str(error)) from error
        finally:
            self._client, self.online, self._round_trip = None, False, 0.0
            self._probes.clear()
            if sock := client.socket():
                sock.close()

    async def _pump(self, client: paho.Client, buffers: _Buffers) -> NoReturn:
        loop, sock = asyncio.get_running_loop(), client.socket()
        assert sock
        descriptor, started = sock.fileno(), time.monotonic()
        now, burst_until, naps_from, rest = started, 0.0, 0.0, Rest(0.0, False)
        paused = napped = False
        while True:
            self._wake.clear()
            arrived = self._drain(client, buffers)
            buffers.flush()  # first, so that the broker sends more while we work
            before, now = now, time.monotonic()
            if self._unpaused >= WINDOW:
                burst_until = min(max(burst_until, now) + BURST_GRACE, now + MAX_BURST_GRACE)
                self._unpaused = 0
            burst = now < burst_until
            if napped and not 1 < arrived < WINDOW - 1:  # the broker may have been waiting for us
                naps_from = now + NO_NAPS
            if burst and arrived >= WINDOW and self._backlog_bytes <= MAX_BACKLOG:
                if buffers.dry:  # a full window: the broker has more, and sends it within a round trip
                    select.select([sock], [], [], ROUND_TRIP)
            else:
                self.hand_over(max(arrived, WINDOW if burst else 10 * WINDOW))
                rest = await self._drained()
            self.batches += 1
            if now - self._probed >= PROBE_EVERY:
                self._look_after(client, now, started)
            buffers.flush()
            if buffers.stuck:
                raise TimeoutError
            last_pause = now - before if paused else 0.0
            # A pause that yields a lone message may have a distant broker holding the rest back.
            paused = not burst and arrived > (1 if paused else 0)
            busy = bool(self._backlog) or not buffers.dry
            napped = burst and not busy and now >= naps_from and arrived < WINDOW
            if napped:
                time.sleep(NAP)  # noqa: ASYNC251 (the loop's timers count whole milliseconds)
            if busy or napped:
                await asyncio.sleep(0)
            elif paused:
                await asyncio.sleep(now + self._pause(now, last_pause, rest) - time.monotonic())
            else:
                loop.add_reader(descriptor, self._wake.set)
                try:
                    await self._wake.wait()
                finally:
                    loop.remove_reader(descriptor)

    def _pause(self, now: float, last: float, rest: Rest) -> float:
        """Seconds to the next drain: until the rest ends, unless the broker's window would fill first.

        Only the `last` pause tells how fast messages come: one after a calm spell may be the first of many.
        """
        unpaused, self._unpaused = self._unpaused, 0
        usual = PAUSE if unpaused > 1 else LONG_PAUSE  # 1 may be our probe
        wanted = max(rest.until - now, 0 if rest.pressing else usual)
        return min(wanted, max(usual, last * WINDOW / 2 / max(unpaused, 1)), LONGEST_PAUSE)

    def _drain(self, client: paho.Client, buffers: _Buffers) -> int:
        """Read what has come, and say how many messages that was."""
        buffers.dry, before = False, len(self._backlog)
        if self._backlog_bytes <= MAX_BACKLOG:
            most, enough = before + SLICE_MESSAGES, buffers.bytes_read + SLICE_BYTES
            while not buffers.dry and len(self._backlog) < most and buffers.bytes_read < enough:
                if client.loop_read() or self._refusal:
                    raise self._refusal or buffers.failure or ConnectionResetError()
        return len(self._backlog) - before

    def _look_after(self, client: paho.Client, now: float, started: float) -> None:
        self._probed = now
        if client.loop_misc() or client.socket() is None or (not self.online and now - started > KEEPALIVE):
            raise TimeoutError
        if self.online:
            if len(self._probes) > 600:
                self._probes.pop()
            self._probes.append(now)
            client.publish(self._probe_topic, repr(now), qos=1)

    def _on_connect(
        self, client: paho.Client, _userdata: Any, _flags: Any, reason: Any, _properties: Any
    ) -> None:
        if reason.is_failure:
            self._refusal = MqttConnectError(reason)
        else:
            client.subscribe([(topic, 1) for topic in (self._probe_topic, *self._filters)])

    def _on_subscribe(self, _client: Any, _userdata: Any, _mid: int, reasons: Any, _properties: Any) -> None:
        if any(reason.is_failure for reason in reasons):
            self._refusal = refused_subscription()
        elif not self.online:
            self.online = True
            self._subscribed()

    def _on_publish(self, client: paho.Client) -> MQTTErrorCode:
        """Stands in for paho's handler, which copies a payload three times and costs as much as decoding it.

        The packet is the topic's length, the topic, an id at QoS 1, and the payload (MQTT 3.1.1, 3.3).
        """
        flags, packet = client._in_packet["command"], client._in_packet["packet"]
        qos, end = flags >> 1 & 3, 2 + int.from_bytes(packet[:2])
        if qos > 1 or end + 2 * qos > len(packet):  # more than we subscribed with, or cut short
            return paho.Client._handle_publish(client)
        self._keep(packet[2:end], bytes(memoryview(packet)[end + 2 * qos :]), bool(flags & 1))
        if not qos:
            return MQTTErrorCode.MQTT_ERR_SUCCESS
        self._unpaused += 1
        return client._send_puback(int.from_bytes(packet[end : end + 2]))

    def _keep(self, topic: bytes | bytearray, payload: bytes, retained: bool) -> None:
        try:
            name = topic.decode()
        except UnicodeDecodeError:  # only a broker that breaks the standard passes such a topic on
            name = ""
        self._backlog_bytes += len(name) + len(payload) + OVERHEAD
        self._backlog.append((name, payload, retained))

    def _on_probe(self, payload: bytes) -> None:
        with suppress(ValueError):
            if (sent := float(payload)) in self._probes:
                self._round_trip = time.monotonic() - sent
                while self._probes and self._probes[0] <= sent:
                    self._probes.popleft()
