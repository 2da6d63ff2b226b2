"""A broker inside this process, for the demo. It keeps nothing, and makes no promise of delivery."""

import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import amqtt.broker

LOOPBACK = "127.0.0.1"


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
    try:
        yield f"mqtt://{address}"
    finally:
        await broker.shutdown()
