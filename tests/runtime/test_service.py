"""The agent as a service: bad disks, reloads, systemd, and other agents on its broker."""

import resource
import signal
import socket
import subprocess
import time

import numpy as np
import psutil
import pytest
from msgspec.structs import replace

from benchmarks.faults.rig import RUPTURE, Rig, Sofc
from fcwatch.model import CARD_KEY, load_model, read_model_file, with_metadata
from tests.support import free_port, wait_until


def break_unit(rig, name):
    unit = Sofc(name)
    rig.feed(unit, 150)
    rig.feed(unit, 60, ruptured=True)
    return unit


def test_latch_comes_back_from_the_broker_when_the_journal_is_corrupt(make_rig):
    rig = make_rig()
    rig.start()
    rig.feed(break_unit(rig, "a1"), 900)
    latched = rig.alarm("a1", state="latched")
    rig.agent.stop()
    (rig.folder / "state/journal.sqlite").write_bytes(b"not a database" * 100)
    assert any("set aside" in problem for problem in rig.start()["problems"])
    assert [file.read_bytes()[:3] for file in rig.folder.glob("state/journal.corrupt-*.sqlite")] == [b"not"]
    assert rig.ask("a1", "reset")["accepted"]
    reset = rig.alarm("a1", change="reset")
    assert reset["occurrence"] == latched["occurrence"] and reset["sequence"] > latched["sequence"]


def test_full_disk_stops_no_alarm(make_rig):
    rig = make_rig()
    rig.start()
    _, most = resource.prlimit(rig.agent.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(rig.agent.pid, resource.RLIMIT_FSIZE, (0, most))
    break_unit(rig, "a1")
    raised = rig.alarm("a1")
    assert rig.problem("journal cannot be written")["status"] == "online"
    rig.problem("incident logs cannot be written")
    resource.prlimit(rig.agent.pid, resource.RLIMIT_FSIZE, (most, most))
    assert rig.ask("a1", "acknowledge")["accepted"]
    assert raised in rig.journal()


def test_restored_broker_does_not_bring_back_a_forgotten_unit(make_rig, mosquitto):
    rig = make_rig()
    rig.start()
    break_unit(rig, "a1")
    raised = rig.alarm("a1")
    rig.ask("a1", "acknowledge")
    rig.ask("a1", "forget")
    rig.agent.stop()
    rig.client.publish(f"fcwatch/sofc/a1/alarms/{RUPTURE}", raised, retain=True)
    assert rig.start()["units"] == 0
    wait_until(lambda: rig.retained() == {})


def test_reload_keeps_the_last_good_config(make_rig):
    rig = make_rig()
    rig.start()
    rig.configure(unitz={})
    rig.agent.send_signal(signal.SIGHUP)
    rig.problem("did you mean 'units'")
    break_unit(rig, "a1")
    assert rig.alarm("a1")["severity"] == "critical"

    mark = rig.mark()
    rig.configure(units={"sofc/a2": {"alarms": {RUPTURE: {"severity": "minor"}}}}, serve=["+/a1"])
    rig.agent.send_signal(signal.SIGHUP)
    rig.status(lambda status: status["units"] == 2 and not status["problems"], mark)
    rig.ask("a1", "acknowledge")
    break_unit(rig, "a2")
    assert rig.alarm("a2")["severity"] == "minor"
    assert rig.alarm("a1", state="acknowledged")


def test_agents_split_units_and_notice_one_that_both_claim(make_rig):
    east, west = make_rig("east", serve=["sofc/e", "+/both"]), make_rig("west", serve=["sofc/w", "sofc/both"])
    east.start()
    west.start()
    for name in ("e", "w"):
        break_unit(east, name)
    assert (east.alarm("e")["agent"], east.alarm("w")["agent"]) == ("east", "west")
    east.ask("e", "acknowledge")
    east.ask("w", "acknowledge")
    east.feed(Sofc("both"), 1)
    east.problem("'west' also claims sofc/both;")
    west.problem("'east' also claims sofc/both;")
    assert len(east.heard("/operator/reply")) == 2


def test_duplicate_id_and_shared_folder_are_named(make_rig, fcwatch):
    first, second = make_rig("first"), make_rig("second", agent="first")
    first.start()
    assert "another agent uses this folder" in fcwatch.run("run", first.config, code=1).stderr
    second.spawn()
    wait_until(lambda: "duplicate client id" in first.agent.err + second.agent.err)


def test_starts_without_a_broker_and_feeds_the_watchdog_until_it_hangs(make_rig, mosquitto, tmp_path):
    hang = "import time, agent.requests\nagent.requests.answer = lambda *_: time.sleep(600)\n"
    (tmp_path / "sitecustomize.py").write_text(hang)
    rig = make_rig(units={"sofc/a1": {"no_data_after": 0.1}})
    mosquitto.stop()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")  # takes an abstract name of its own
        systemd.settimeout(60)
        rig.spawn(
            env={"NOTIFY_SOCKET": "@" + systemd.getsockname()[1:].decode(), "PYTHONPATH": str(tmp_path)}
        )
        assert systemd.recv(999) == b"READY=1"
        assert [systemd.recv(999) for _ in range(2)] == [b"WATCHDOG=1"] * 2
        mosquitto.start()
        rig.alarm("a1", "no_data")
        while systemd.recv(999) != b"STATUS=online":
            pass
        assert systemd.recv(999) == b"WATCHDOG=1"

        rig.client.publish("fcwatch/sofc/a1/operator", {"request": "acknowledge"})
        systemd.settimeout(1.5)
        deadline = time.monotonic() + 30
        with pytest.raises(TimeoutError):
            while time.monotonic() < deadline:
                systemd.recv(999)
        assert rig.agent.poll() is None


def test_task_that_dies_ends_the_process(make_rig, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import agent.requests\nagent.requests.answer = None\n")
    rig = make_rig(units={"sofc/a1": {}})
    rig.start(env={"PYTHONPATH": str(tmp_path)})
    rig.client.publish("fcwatch/sofc/a1/operator", {"request": "acknowledge"})
    assert rig.agent.wait(60) == 1
    rig.status(lambda status: status["status"] == "offline")


def test_another_publishers_shape_over_tls_with_a_password(fcwatch, start_mosquitto, tmp_path):
    certificate = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes "
        "-subj /CN=broker -addext subjectAltName=IP:127.0.0.1 -keyout broker.key -out broker.crt"
    )
    for command in (certificate, "mosquitto_passwd -b -c users agent opensesame"):
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    port = free_port()
    mosquitto = start_mosquitto(
        config=f"password_file {tmp_path}/users\nlistener {port} 127.0.0.1\n"
        f"certfile {tmp_path}/broker.crt\nkeyfile {tmp_path}/broker.key"
    )
    broker = {"url": f"mqtts://127.0.0.1:{port}", "username": "agent", "ca_file": "../broker.crt"}
    source = {"topic": "site/{unit}", "plant": "sofc", "shape": "telegraf"}
    with Rig(fcwatch, mosquitto, broker=broker, sources=[source]) as rig:
        rig.spawn(env={"FCWATCH_PASSWORD": "guess"})
        rig.agent.wait_for("wrong password")
        assert rig.agent.stop() == 0
        status = rig.start(env={"FCWATCH_PASSWORD": "opensesame"})
        unit = Sofc("a1")
        samples = unit.samples(150) + unit.samples(60, ruptured=True)
        rig.client.publish(
            "site/a1", {"metrics": [{"timestamp": row["time"], "fields": row} for row in samples]}
        )
        rig.alarm("a1")
        assert "opensesame" not in f"{status}{rig.agent.err}"
        assert {link.status for link in psutil.Process(rig.agent.pid).net_connections()} == {"ESTABLISHED"}


def test_password_file_that_is_away_during_a_reconnection_is_waited_for(make_rig, mosquitto, tmp_path):
    password = tmp_path / "password"
    password.write_text("opensesame")
    rig = make_rig(broker={"url": mosquitto.url, "username": "agent", "password_file": str(password)})
    rig.start()
    password.unlink()
    mosquitto.restart()
    rig.agent.wait_for("cannot read the password.*trying again")
    password.write_text("opensesame")
    wait_until(lambda: rig.agent.err.count("is online") == 2)


def test_reload_refuses_a_model_whose_parts_do_not_fit(make_rig, tmp_path):
    content, card = read_model_file("sofc"), load_model("sofc").card
    path = tmp_path / "sofc.onnx"
    path.write_bytes(content)
    rig = make_rig(models=[str(path)])
    rig.start()
    recipe = replace(card.recipe, whitening=np.array(card.recipe.whitening)[:, 1:].tolist())
    path.write_bytes(with_metadata(content, CARD_KEY, replace(card, recipe=recipe)))
    rig.agent.send_signal(signal.SIGHUP)
    break_unit(rig, "a1")
    rig.alarm("a1")
    rig.problem("the model is damaged")
