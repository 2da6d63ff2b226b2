"""A broker inside this process, for the demo. It keeps nothing, and makes no promise of delivery."""

import logging
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from typing import Any

import amqtt.broker

LOOPBACK = "127.0.0.1"


class _Subscriptions(dict[str, Any]):
    """amqtt awaits while it walks these for a new client, and fails if another subscribes meanwhile."""

    def __iter__(self) -> Iterator[str]:
        return iter(list(super().__iter__()))


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        port: int = probe.getsockname()[1]
        return port


@asynccontextmanager
async def embedded_broker() -> AsyncIterator[str]:
    """Yield the URL of a broker on a free loopback port."""
    # amqtt logs each client that leaves as an error.
    logging.getLogger("amqtt").setLevel(logging.CRITICAL)
    address = f"{LOOPBACK}:{free_port()}"
    broker = amqtt.broker.Broker(
        {
            "listeners": {"default": {"type": "tcp", "bind": address}},
            "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
        }
    )
    await broker.start()
    broker._subscriptions = _Subscriptions()
    try:
        yield f"mqtt://{address}"
    finally:
        await broker.shutdown()
