"""The telemetry connection against a scripted broker, for what mosquitto never sends."""

import asyncio

from agent.intake import Intake, Rest
from fcwatch.broker import Broker

CONNACK = b"\x20\x02\x00\x00"
PUBACK_7, PUBREC_8, PUBREL_8 = b"\x40\x02\x00\x07", b"\x50\x02\x00\x08", b"\x62\x02\x00\x08"


def _publish(flags, topic, number, payload):
    body = len(topic).to_bytes(2) + topic + number + payload
    return bytes([0x30 | flags, len(body)]) + body


async def _received():
    received, complete = [], asyncio.Event()

    async def serve(reader, writer):
        writer.write(CONNACK + _publish(1, "a/é".encode(), b"", b"kept") + _publish(0, b"\xff", b"", b"odd"))
        writer.write(_publish(2, b"b", b"\x00\x07", b"") + _publish(4, b"c", b"\x00\x08", b"twice"))
        await reader.readuntil(PUBACK_7)
        await reader.readuntil(PUBREC_8)
        writer.write(PUBREL_8)
        await complete.wait()
        writer.close()

    async def drained():
        if len(received) == 4:
            complete.set()
        return Rest(0.0, False)

    intake = Intake("gateway", lambda *message: received.append(message), drained, lambda: None)
    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server, asyncio.timeout(30):
        broker = Broker(url=f"mqtt://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        session = asyncio.create_task(intake.session(broker))
        await complete.wait()
        session.cancel()
        await asyncio.gather(session, return_exceptions=True)
    return received


def test_messages_of_every_qos_arrive_and_are_acknowledged():
    assert asyncio.run(_received()) == [
        ("a/é", b"kept", True),
        ("", b"odd", False),
        ("b", b"", False),
        ("c", b"twice", False),
    ]
