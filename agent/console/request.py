"""Puts an operator's request to the agent that serves a unit."""

import asyncio
import contextlib
import uuid

import aiomqtt
import msgspec

from fcwatch.broker import Broker, name_failure
from fcwatch.errors import InputError, OperationError
from fcwatch.messages import OperatorRequest, Reply

ANSWER_TIMEOUT = 5.0  # seconds


async def ask(broker: Broker, key: str, request: OperatorRequest, patience: float = ANSWER_TIMEOUT) -> Reply:
    """The answer of the agent that serves the unit `key`, written PLANT/UNIT."""
    plant, _, unit = key.partition("/")
    if not plant or not unit or {"+", "#"} & set(key) or "/" in unit or not key.isprintable():
        raise InputError(f"{key!r} does not name one unit; write PLANT/UNIT, such as sofc/a1")
    request = msgspec.structs.replace(request, id=uuid.uuid4().hex)
    try:
        async with broker.client() as client:
            await client.subscribe(broker.topics.operator_reply(plant, unit), qos=1)
            await client.publish(broker.topics.operator(plant, unit), msgspec.json.encode(request), qos=1)
            async with asyncio.timeout(patience):
                return await _reply(client, request.id)
    except aiomqtt.MqttError as error:
        raise OperationError(name_failure(broker, error)) from None
    except TimeoutError:
        raise OperationError(
            f"no agent answered for {key} within {patience:g} s; check the unit's name, "
            "that its agent runs, and that this user may operate alarms"
        ) from None


async def _reply(client: aiomqtt.Client, request_id: str) -> Reply:
    while True:
        message = await anext(client.messages)
        with contextlib.suppress(ValueError, msgspec.DecodeError, RecursionError):
            reply = msgspec.json.decode(message.payload, type=Reply)
            if reply.id == request_id:
                return reply
