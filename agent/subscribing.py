"""Subscriptions that fail when the broker refuses them, which MQTT only reports in a return code."""

from collections.abc import Iterable

import aiomqtt

UNITS_AT_ONCE = 50  # whose retained alarms fit in mosquitto's queue for a client; it drops all past 1,000


def refused_subscription() -> aiomqtt.MqttError:
    error = aiomqtt.MqttError()
    error.__cause__ = PermissionError("a subscription is refused; check the broker's access rules")
    return error


async def subscribe(client: aiomqtt.Client, filters: Iterable[str], *, qos: int) -> None:
    granted = await client.subscribe([(topic, qos) for topic in filters])
    if any(getattr(code, "is_failure", False) for code in granted):
        raise refused_subscription()
