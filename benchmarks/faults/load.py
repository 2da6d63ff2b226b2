"""A long soak, and more telemetry than the agent can take."""

import itertools
import statistics
import threading
import time

import msgspec

from benchmarks.faults.rig import Sofc, as_samples
from simulator_bridge import pemfc
from simulator_bridge.scenario import Fault
from tests.support import Subscriber

CONFIG = {"models": ["pemfc", "sofc"], "no_data_after": 3600}
BATCH = 100


def _recording():
    """200 s of a simulated PEMFC unit, with a fault in its second half."""
    (run,) = pemfc.simulate([pemfc.Scenario(9002, 200, [Fault("air_leak", onset=120, size=0.2)])])
    return as_samples("pemfc", run)


def _batches(recording):
    """Without end. Each time round comes after a gap."""
    for lap in itertools.count():
        for first in range(0, len(recording) - BATCH + 1, BATCH):
            rows = range(first, first + BATCH)
            yield [{"time": 1.7e9 + 1000 * lap + row / 10, **recording[row]} for row in rows]


def soak(rig, samples, units=100):
    """Alarms come and go throughout. One unit in twenty sends its samples one a message."""
    rig.start()
    rounds = samples // (units * BATCH)
    sizes = []
    for batch in itertools.islice(_batches(_recording()), rounds):
        whole, single = msgspec.json.encode(batch), list(map(msgspec.json.encode, batch))
        for unit in range(units):
            for payload in single if unit % 20 == 0 else [whole]:
                rig.client.publish(f"fcwatch/pemfc/u{unit}/telemetry", payload, wait=False)
        status = rig.settle()
        sizes.append(rig.memory())
    # Single readings swing by a few MiB as the allocator gives pages back. Two laps are the warm-up.
    sizes = sizes[40:]
    warm = statistics.median(sizes[: len(sizes) // 4])
    growth = statistics.median(sizes[-len(sizes) // 4 :]) - warm
    changes = len(rig.heard("/alarms/"))
    assert status["samples"] == rounds * units * BATCH, status
    assert changes, "the soak raised no alarm"
    assert growth < 5, f"memory grew by {growth:.1f} MiB"
    return {
        "samples": status["samples"],
        "alarm changes": changes,
        "MiB after warm-up": round(warm, 1),
        "MiB of growth": round(growth, 1),
    }


def overload(rig, seconds):
    """Publish as fast as the broker takes it, and acknowledge alarms meanwhile."""
    rig.start()
    unit = Sofc("a1")
    rig.feed(unit, 150)
    rig.feed(unit, 60, ruptured=True)
    rig.alarm("a1")
    # Large messages, so that the agent and not this sender is the slower of the two.
    batches, joined = _batches(_recording()), 10
    payloads = [
        msgspec.json.encode([sample for batch in itertools.islice(batches, joined) for sample in batch])
        for _ in range(10)
    ]
    done, sent = threading.Event(), itertools.count()

    def flood():
        with Subscriber(rig.mosquitto.broker) as sender:
            for payload in itertools.cycle(payloads):
                for number in range(100):
                    sender.publish(f"fcwatch/pemfc/u{number}/telemetry", payload, wait=number == 99)
                    next(sent)
                if done.is_set():
                    return

    thread = threading.Thread(target=flood)
    thread.start()
    try:
        rig.status(lambda status: status["lag"] > 0.1, rig.mark())
        waits, end = [], time.monotonic() + seconds
        before = peak = rig.memory()
        while time.monotonic() < end:
            time.sleep(0.2)
            asked = time.monotonic()
            assert rig.ask("a1", "acknowledge")["accepted"]
            waits.append(time.monotonic() - asked)
            peak = max(peak, rig.memory())
    finally:
        done.set()
        thread.join()
    statuses = rig.heard(f"/{rig.name}/status")
    assert peak - before < 25, f"memory grew by {peak - before:.0f} MiB"
    return {
        "samples sent": next(sent) * joined * BATCH,
        "samples taken in": statuses[-1]["samples"],
        "largest lag shown, s": max(status["lag"] for status in statuses),
        "MiB once the lag shows": round(before, 1),
        "MiB of growth": round(peak - before, 1),
        "slowest acknowledgement, s": round(max(waits), 3),
    }
