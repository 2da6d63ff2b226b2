"""A real agent on a real broker, with simulated plants to feed it and an operator to ask it."""

import functools
import itertools
import json
import time

import msgspec
import psutil

from fcwatch.profile_file import load_profile
from simulator_bridge import sofc
from simulator_bridge.scenario import Fault
from tests.support import Subscriber

RUPTURE = sofc.RUPTURE
RECORDED = 3_000  # seconds


@functools.cache
def _sofc_samples(ruptured):
    faults = [Fault(RUPTURE, onset=0, size=0.2)] if ruptured else []
    (run,) = sofc.simulate([sofc.Scenario(9001, RECORDED, faults, exchanger="exhaust_air", ratio=2.9)])
    return as_samples("sofc", run)


def as_samples(plant, run):
    names = list(load_profile(plant).signals)
    return [dict(zip(names, row, strict=True)) for row in run.values.round(3).tolist()]


class Sofc:
    """A simulated unit whose heat exchanger can be broken and mended at will. Its clock is the caller's."""

    def __init__(self, name, start=None, **tags):
        self.name, self.tags = name, tags
        self.topic = f"fcwatch/sofc/{name}/telemetry"
        self.start = time.time() if start is None else start
        self.count = 0

    def samples(self, seconds, *, ruptured=False):
        recorded, first = _sofc_samples(ruptured), self.count
        self.count += seconds
        # Each time round the recording comes after a gap, so that no window spans the seam.
        return [
            {"time": self.start + n + 1000 * (n // RECORDED), **recorded[n % RECORDED], **self.tags}
            for n in range(first, self.count)
        ]


class Rig:
    def __init__(self, commands, mosquitto, name="gateway", /, **config):
        self.commands, self.mosquitto, self.name = commands, mosquitto, name
        self.folder = commands.folder / name
        self.folder.mkdir()
        self.config = self.folder / "config.yaml"
        self.configure(**config)
        self.agent = None
        self._numbers = (f"{name}-{number}" for number in itertools.count())
        heard = ("alarms/+", "operator/reply", "progress", "commands")
        self.filters = ["fcwatch/agents/+/status", *(f"fcwatch/+/+/{end}" for end in heard)]
        self.client = Subscriber(mosquitto.broker, *self.filters)

    def configure(self, **config):
        base = {"agent": self.name, "broker": self.mosquitto.url, "state_dir": "state", "models": ["sofc"]}
        self.config.write_text(json.dumps(base | config, indent=1))

    def spawn(self, **options):
        self.agent = self.commands.spawn("run", self.config, **options)

    def start(self, **options):
        mark, began = self.mark(), time.time()
        self.spawn(**options)
        self.agent.wait_for("is online")
        return self.status(lambda status: status["status"] == "online" and status["time"] > began, mark)

    def mark(self):
        return len(self.client.messages)

    def wait_for(self, topic, holds=lambda _: True, start=0):
        try:
            return self.client.wait_for(lambda m: m.topic == topic and holds(m.json), start=start).json
        except TimeoutError as error:
            raise TimeoutError(f"{error}\nThe agent said:\n{self.agent.err}") from None

    def status(self, holds=lambda _: True, start=0):
        return self.wait_for(f"fcwatch/agents/{self.name}/status", holds, start)

    def problem(self, words, start=0):
        return self.status(lambda status: any(words in problem for problem in status["problems"]), start)

    def alarm(self, unit, alarm=RUPTURE, start=0, **fields):
        topic = f"fcwatch/sofc/{unit}/alarms/{alarm}"
        return self.wait_for(topic, lambda found: found and fields.items() <= found.items(), start)

    def heard(self, part):
        """The payloads so far on topics that contain `part`."""
        return [message.json for message in self.client.messages if part in message.topic and message.payload]

    def feed(self, unit, seconds, *, ruptured=False, **options):
        self.client.publish(unit.topic, unit.samples(seconds, ruptured=ruptured), **options)

    def ask(self, unit, request, **fields):
        mark, number = self.mark(), next(self._numbers)
        topic = f"fcwatch/sofc/{unit}/operator"
        self.client.publish(topic, {"id": number, "request": request, **fields})
        return self.wait_for(f"{topic}/reply", lambda reply: reply["id"] == number, mark)

    def settle(self):
        """Return the status once all telemetry so far is diagnosed and its alarms are out."""
        self._finish_a_run()  # a routine status from before its end could miss the last samples
        mark, began = self.mark(), time.time()
        self._finish_a_run()
        return self.status(lambda status: status["time"] > began, mark)

    def _finish_a_run(self):
        mark, run = self.mark(), next(self._numbers)
        unit = f"fcwatch/{self.status()['plants'][0]}/marker-{self.name}"
        self.client.publish(f"{unit}/telemetry", {"source": "replay", "run": run, "end": True})
        self.wait_for(
            f"{unit}/progress", lambda progress: progress["run"] == run and progress["finished"], mark
        )

    def retained(self, below="alarms/+"):
        """What a new subscriber is given, by topic."""
        last = f"fcwatch/last/{next(self._numbers)}"
        with Subscriber(self.mosquitto.broker, f"fcwatch/+/+/{below}", last) as newcomer:
            newcomer.publish(last, b"x")
            newcomer.wait_for(lambda message: message.topic == last)
            return {message.topic: message.json for message in newcomer.messages if message.retain}

    def journal(self):
        return list(
            map(msgspec.json.decode, self.commands.run("history", self.config, "--json").stdout.splitlines())
        )

    def memory(self):
        """The agent's resident size in MiB."""
        return psutil.Process(self.agent.pid).memory_info().rss / 2**20

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
