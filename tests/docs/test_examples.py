"""Each page's `sh` and `python` blocks are run in order, as a reader would. Only addresses are changed."""

import contextlib
import os
import re
import shutil
import signal
import sysconfig
import urllib.request

import jsonschema
import pytest
from paho.mqtt.client import topic_matches_sub

from fcwatch.topics import Topics
from tests.docs.generate import command, schemas
from tests.docs.manual import PAGES, blocks, lines, words
from tests.support import Process
from tests.support.plugin import require
from tests.support.waiting import TIMEOUT

# These are too slow to run twice, or would run this test again. test_reference.py parses them.
RUN_ELSEWHERE = ("make ", "python -m benchmarks", "fcwatch reproduce ", "fcwatch demo")
OWN_TEST = "docs/your-plant.md"  # tests/commands/test_your_plant.py

# What a command that runs until it is stopped must show, and what some others must have said.
ENDLESS = {
    "fcwatch run": "online",
    "fcwatch watch": r"pemfc/sim-1  air_leak  ACTIVE.*\n +reduce_load",
    "fcwatch dashboard": r"Dashboard at (\S+)\n",
    "mosquitto_sub": r'fcwatch/pemfc/sim-1/alarms/air_leak \{"schema"',
    "python subscribe.py": "sim-1 air_leak simulated Reduce the load",
}
SAYS = {
    "fcwatch diagnose leak.csv": "air_leak  ACTIVE",
    "fcwatch evaluate healthy.csv leak.csv": "1 of 1 detected",
    "fcwatch history --since": "acknowledged",
    "fcwatch history --json": '"change":"raised"',
    "python simulators.py": r"\(600, 8\)",
}

AGENT, LEAK = (text.strip() for _, text in blocks("docs/subscribe.md", "sh")[:2])
# What a page takes as done, and the alarms that its commands must publish.
BEFORE = {
    "docs/operate.md": [AGENT, LEAK],
    "docs/replay.md": [AGENT],
    "docs/simulators.md": [AGENT],
}
RAISES = {"docs/replay.md": "air_leak", "docs/simulators.md": "flooding", "docs/subscribe.md": "air_leak"}

_TOPICS = Topics()
SCHEMA_OF_TOPIC = {
    _TOPICS.telemetry("pemfc", "+"): "telemetry-pemfc",
    _TOPICS.alarm("+", "+", "+"): "alarm",
    _TOPICS.diagnosis("+", "+"): "diagnosis",
    _TOPICS.progress("+", "+"): "progress",
    _TOPICS.operator("+", "+"): "operator",
    _TOPICS.operator_reply("+", "+"): "reply",
    _TOPICS.status("+"): "status",
    _TOPICS.claim("+"): "units",
}


def steps(page):
    """(command, the script that it runs or None)"""
    for language, text in blocks(page, "sh", "python"):
        if language == "python":
            yield f"python {page.removeprefix('docs/').removesuffix('.md')}.py", text
        else:
            yield from ((line, None) for line in lines(text) if not line.startswith(RUN_ELSEWHERE))


def lookup(table, line):
    return next((value for start, value in table.items() if line.startswith(start)), None)


class Terminal(contextlib.ExitStack):
    """A shell in an empty folder, with fcwatch's environment active and the test's broker as the default."""

    def __init__(self, folder, mosquitto):
        super().__init__()
        self.folder, self.mosquitto = folder, mosquitto
        self.running, self._count = [], 0
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
        self._environment = {**os.environ, "PATH": path, "XDG_STATE_HOME": str(folder / ".state")}

    def enter(self, line, script=None):
        if script:
            (self.folder / words(line)[1]).write_text(script.replace("1883", str(self.mosquitto.port)))
        shows = lookup(ENDLESS, line)
        self._count += 1
        process = Process(
            ["bash", "-ec", ("exec " if shows else "") + self._addressed(line)],
            self.folder / f".output-{self._count}",
            cwd=self.folder,
            env=self._environment,
        )
        self.callback(process.kill_group)
        if shows:
            self.running.append((line, process))
            for address in process.wait_for(shows).groups():
                with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as page:
                    assert b"fcwatch" in page.read()
        else:
            assert process.wait(3 * TIMEOUT) == 0, f"{line}\n{process.err}"
            process.wait_for(lookup(SAYS, line) or "")

    def stop(self):
        for line, process in reversed(self.running):
            assert process.poll() is None, f"{line}\n{process.err}"
            assert process.stop() in ((0,) if line.startswith("fcwatch") else (0, -signal.SIGTERM)), line

    def _addressed(self, line):
        program, *arguments = words(line)
        # The address goes at the line's end, so a client elsewhere in it would reach the default broker.
        assert not re.search(r"(fcwatch |mosquitto_).*[|;&]|[|;&(] *(fcwatch |mosquitto_)", line), line
        if program.startswith("mosquitto_"):
            require(shutil.which(program), f"{program} is not installed")
            return f"{line} -h 127.0.0.1 -p {self.mosquitto.port}"
        if program == "fcwatch":
            flags = {flag for option in command(arguments[0]).params for flag in option.opts}
            if "--broker" in flags and "--out" not in arguments:
                line += f" --broker {self.mosquitto.url}"
            if "--port" in flags:
                line += " --port 0"
        return line


@pytest.mark.parametrize("page", [page for page in PAGES if page != OWN_TEST and any(steps(page))])
def test_a_page_works_as_written_and_its_traffic_fits_the_schemas(page, mosquitto, subscribe, tmp_path):
    traffic = subscribe("fcwatch/#")
    with Terminal(tmp_path, mosquitto) as terminal:
        for line in BEFORE.get(page, ()):
            terminal.enter(line)
        for line, script in steps(page):
            terminal.enter(line, script)
        if page in RAISES:
            traffic.wait_for(lambda message: message.topic.endswith(f"/alarms/{RAISES[page]}"))
        terminal.stop()

    validators = {name: jsonschema.Draft202012Validator(schema) for name, schema in schemas().items()}
    for message in list(traffic.messages):
        if message.payload and not topic_matches_sub(_TOPICS.probe("+"), message.topic):
            (name,) = (
                name for topic, name in SCHEMA_OF_TOPIC.items() if topic_matches_sub(topic, message.topic)
            )
            validators[name].validate(message.json)
