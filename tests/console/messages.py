"""Messages as an agent publishes them, for tests of what its clients do with them."""

import itertools
import time

import msgspec

from fcwatch.messages import Action, Alarm, Claim, Diagnosis, Evidence, Status
from fcwatch.topics import Topics

_sequence = itertools.count(1)


def alarm(unit="a1", name="carbon_deposition", **fields):
    sequence = next(_sequence)
    usual = {
        "id": f"test-{sequence}",
        "sequence": sequence,
        "occurrence": f"test-{sequence}",
        "active": fields.get("state") not in ("normal", "returned"),
        "state": "unacknowledged",
        "severity": "major",
        "time": 1772352031.0,
        "confidence": 0.99,
        "source": "simulated",
        "model": "test",
        "evidence": (Evidence("reformer_temperature_3", 688.1, 671.4, "°C"),),
        "action": Action("inspect", "Inspect the reformer."),
        "agent": "gateway",
    }
    return Alarm(plant="sofc", unit=unit, alarm=name, **usual | fields)


def diagnosis(unit="a1", **fields):
    usual = {"diagnosis": "healthy", "time": time.time(), "signals": {"stack_voltage": 20.0}}
    return Diagnosis(
        plant="sofc", unit=unit, agent="gateway", confidence=1, source="simulated", **usual | fields
    )


def status(state="online", **fields):
    return Status(status=state, agent="gateway", **{"time": time.time()} | fields)


def claim(*units):
    return Claim(agent="gateway", units=tuple(f"sofc/{unit}" for unit in units))


def wire(message):
    """The topic and the payload."""
    topics = Topics()
    match message:
        case Alarm():
            topic = topics.alarm(message.plant, message.unit, message.alarm)
        case Diagnosis():
            topic = topics.diagnosis(message.plant, message.unit)
        case Status():
            topic = topics.status(message.agent)
        case Claim():
            topic = topics.claim(message.agent)
    return topic, msgspec.json.encode(message)


def retain(client, *messages):
    for message in messages:
        client.publish(*wire(message), retain=True, wait=message is messages[-1])
