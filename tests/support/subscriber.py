"""An MQTT client that collects what it hears, and can publish."""

import json
import threading
import time
from dataclasses import dataclass

import msgspec

from tests.support.waiting import TIMEOUT


@dataclass(frozen=True)
class Message:
    topic: str
    payload: bytes
    retain: bool
    qos: int
    arrived: float
    """By time.monotonic."""

    @property
    def json(self):
        """None for the empty message that deletes a retained one."""
        return json.loads(self.payload) if self.payload else None


class Subscriber:
    """Subscribed by the time it is made, and again after the broker restarts.

    Given an `identifier`, its session is persistent.
    """

    def __init__(self, broker, *filters, identifier=""):
        self.messages = []
        self._filters = [(topic, 1) for topic in filters]
        self._changed = threading.Condition()
        self._ready = threading.Event()
        self.client = broker.paho_client(identifier, clean_session=not identifier)
        self.client.reconnect_delay_set(0.05, 0.2)
        self.client.on_connect = self._on_connect
        self.client.on_subscribe = lambda *_: self._ready.set()
        self.client.on_disconnect = lambda *_: self._ready.clear()
        self.client.on_message = self._on_message
        self.client.loop_start()
        self.wait_connected()

    def wait_connected(self):
        if not self._ready.wait(TIMEOUT):
            raise TimeoutError("the subscriber could not connect")

    def wait_for(self, predicate=lambda message: True, timeout=TIMEOUT, *, start=0):
        """The first message, from `messages[start]` on, for which `predicate` holds."""
        deadline = time.monotonic() + timeout
        with self._changed:
            while True:
                for message in self.messages[start:]:
                    if predicate(message):
                        return message
                start = max(start, len(self.messages))
                if not self._changed.wait(deadline - time.monotonic()):
                    last = "\n".join(f"{m.topic} {m.payload[:300]}" for m in self.messages[-10:])
                    raise TimeoutError(f"no such message among {len(self.messages)}; the last were:\n{last}")

    def publish(self, topic, payload, *, qos=1, retain=False, wait=True):
        """Bytes and text go as they are, anything else as JSON."""
        if not isinstance(payload, bytes | str):
            payload = msgspec.json.encode(payload)
        self.wait_connected()
        sent = self.client.publish(topic, payload, qos, retain)
        if wait:
            sent.wait_for_publish(TIMEOUT)

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()

    def _on_connect(self, client, _userdata, _flags, reason, _properties):
        if reason.is_failure:
            return
        if self._filters:
            client.subscribe(self._filters)
        else:
            self._ready.set()

    def _on_message(self, _client, _userdata, message):
        with self._changed:
            self.messages.append(
                Message(message.topic, message.payload, bool(message.retain), message.qos, time.monotonic())
            )
            self._changed.notify_all()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
