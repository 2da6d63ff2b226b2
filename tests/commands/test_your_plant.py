"""docs/your-plant.md, followed to the letter on a simulated export."""

import re
import shlex
import time
from pathlib import Path

from simulator_bridge.scenario import Fault
from simulator_bridge.sofc import RUPTURE
from tests.commands.sofc_export import TAGS, tagged_run, write_export

PAGE = (Path(__file__).parents[2] / "docs" / "your-plant.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_page_takes_an_export_to_a_live_shutdown(fcwatch, mosquitto, subscribe, tmp_path):
    write_export(tmp_path)
    assert len((tmp_path / "export.csv").read_bytes().splitlines()[1].split(b";")) == 82
    assert [(tmp_path / "labels.csv").read_text()] == blocks("csv")
    (tmp_path / "agent.yaml").write_text(*blocks("yaml"))
    *steps, run, watch = (shlex.split(block.replace("\\\n", ""))[1:] for block in blocks("sh"))

    _, trained, diagnosed = (fcwatch.run(*step) for step in steps)
    assert "time blocks of export.csv" in trained.stdout
    assert "2 of 2 detected" in trained.stdout
    assert re.search(r"2026-03-17 03:00:\d\dZ  rig/log  heat_exchanger_rupture", diagnosed.stdout)
    assert "PCA contributions" in (tmp_path / "training.html").read_text()

    seen = subscribe("fcwatch/agents/+/status", "fcwatch/rig/a1/alarms/+")
    fcwatch.spawn(*run, "--broker", mosquitto.url)
    seen.wait_for(lambda message: message.json.get("status") == "online")
    watcher = fcwatch.spawn(*watch, "--broker", mosquitto.url)
    onset, duration = 600, 720
    live, readings = tagged_run(202, duration, Fault(RUPTURE, onset))
    start = int(time.time()) - duration
    for second, row in zip(live.times.tolist(), readings.tolist(), strict=True):
        sample = {tag: value for (tag, *_), value in zip(TAGS, row, strict=True)}
        seen.publish("site/a1/plc", {"time": start + second, **sample}, wait=False)

    alarm = seen.wait_for(lambda message: message.topic.endswith(RUPTURE)).json
    assert (alarm["action"]["type"], alarm["source"], alarm["active"]) == ("shut_down", "live", True)
    assert alarm["time"] > start + onset
    watcher.wait_for(r"rig/a1  heat_exchanger_rupture.*\n.*shut_down")
