"""The agent or a peer script, each behind a mosquitto of its own, and the traffic that they are given."""

import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.faults.rig import Rig
from benchmarks.speed import plants
from benchmarks.speed.usage import ENVIRONMENT, PEERS, cpu_seconds
from fcwatch.model import load_model, read_model_file
from tests.support import Commands, Mosquitto, Subscriber
from tests.support.command import Process

UNITS = 100
FULL_WINDOWS = 900  # samples
NO_LOSS = "max_queued_messages 0"
"""mosquitto then drops nothing, so that a slow subscriber is charged for every message."""


class Contender(contextlib.ExitStack):
    def __init__(self, broker_config):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.mosquitto = self.enter_context(Mosquitto(self.folder / "broker", config=broker_config))
        self.sender = self.enter_context(Subscriber(self.mosquitto.broker))
        self.process = None
        self.units = []

    def received(self):
        """The samples so far, once all that the broker holds are handled."""
        raise NotImplementedError

    def warm_up(self, units=UNITS, size=100):
        """Fill the windows. As in a real fleet, the units' hops do not end together."""
        self.units = [plants.Unit(number) for number in range(units)]
        for _ in range(FULL_WINDOWS // 100):
            self.send(self.messages(100 // size, size), rate=min(10_000, 50_000 // size))
            self.received()
        self.send([unit.message(5 + unit.number % 5) for unit in self.units], rate=1000)
        self.received()
        return self

    def messages(self, rounds, size=1):
        return [unit.message(size) for _ in range(rounds) for unit in self.units]

    def send(self, messages, qos=1, rate=None):
        """Publish at `rate` a second, or as fast as the broker takes them. Give each one's time."""
        began, times = time.monotonic(), []
        for index, (topic, payload) in enumerate(messages):
            if rate:
                time.sleep(max(0, began + index / rate - time.monotonic()))
            times.append(time.monotonic())
            sent = self.sender.client.publish(topic, payload, qos)
        sent.wait_for_publish(60)
        if not qos:  # a QoS 1 message is acknowledged only once those before it are passed on
            self.sender.publish("sent", b"")
        return times

    def measure(self, messages, qos=1, rate=None):
        """CPU µs a sample, samples a second, and the samples that arrived."""
        before = self.received()
        cpu, began = cpu_seconds(self.process), time.monotonic()
        self.send(messages, qos, rate)
        arrived = self.received() - before
        return (
            1e6 * (cpu_seconds(self.process) - cpu) / arrived,
            arrived / (time.monotonic() - began),
            arrived,
        )


class Agent(Contender):
    name = "fcwatch"

    def __init__(self, store, units=UNITS, broker_config=NO_LOSS, **config):
        """`store` is a folder for the units' calibrated models."""
        super().__init__(broker_config)
        commands = self.enter_context(Commands(self.folder))
        config = {"models": ["pemfc"], "units": plants.configure_units(store, units)} | config
        self.rig = self.enter_context(Rig(commands, self.mosquitto, no_data_after=3600, **config))
        began = time.monotonic()
        self.rig.spawn(env=ENVIRONMENT)
        status = self.rig.client.wait_for(
            lambda m: m.topic.endswith("/status") and m.json["status"] == "online"
        )
        self.process, self.start_up = self.rig.agent, status.arrived - began

    def received(self):
        return self.rig.settle()["samples"]


class Peer(Contender):
    def __init__(self, library="paho", broker_config=NO_LOSS, *, same_model=False):
        """With `same_model` it runs fcwatch's own graph, and only as often as fcwatch does."""
        super().__init__(broker_config)
        graph, support = plants.peer_model()
        detail = "fcwatch's graph and scoring rate" if same_model else f"{support} support vectors"
        self.name = f"the {library} script ({detail})"
        model = self.folder / "model.onnx"
        model.write_bytes(read_model_file("pemfc") if same_model else graph)
        every = load_model("pemfc").profile.hop_rows if same_model else 1
        command = [
            sys.executable,
            PEERS / f"{library}_script.py",
            str(self.mosquitto.port),
            model,
            str(every),
        ]
        self.process = Process(command, self.folder / "peer", env=os.environ | ENVIRONMENT)
        self.callback(self.process.kill_group)
        self.process.wait_for("is online")
        self._asker = self.enter_context(Subscriber(self.mosquitto.broker, "peer/answer"))

    def received(self):
        mark = len(self._asker.messages)
        deadline = time.monotonic() + 60
        # A broker drops the question too while its queue is full.
        while self.process.poll() is None and time.monotonic() < deadline:
            self._asker.publish("peer/ask", b"")
            with contextlib.suppress(TimeoutError):
                return self._asker.wait_for(timeout=0.02, start=mark).json
        raise TimeoutError(f"{self.name} does not answer:\n{self.process.err}")
