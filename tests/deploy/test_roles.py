import json

import pytest
from msgspec.structs import replace

from benchmarks.faults.rig import RUPTURE, Sofc
from fcwatch.topics import Topics
from tests.deploy.sites import make_credentials

T = Topics()
RIGHTS = {  # topic: (who may publish, who may read)
    T.telemetry("sofc", "a1"): ("sensor replay", "agent"),
    T.progress("sofc", "a1"): ("agent", "replay"),
    T.alarm("sofc", "a1", RUPTURE): ("agent bridge", "agent viewer operator"),
    T.diagnosis("sofc", "a1"): ("agent", "viewer operator"),
    T.operator("sofc", "a1"): ("operator", "agent bridge"),
    T.operator_reply("sofc", "a1"): ("agent bridge", "operator"),
    T.commands("sofc", "a1"): ("agent", "controller"),
    T.command_reply("sofc", "a1"): ("controller", "agent"),
    T.status("north"): ("agent bridge", "agent viewer operator"),
    T.claim("north"): ("agent bridge", "agent viewer operator"),
    T.probe("north"): ("agent", "agent"),
    "elsewhere/topic": ("", ""),
}
ROLES = ("sensor", "replay", "viewer", "operator", "controller", "agent", "bridge")


def test_each_role_has_its_rights_and_no_others(make_site, subscribe):
    site = make_site("gateway", *ROLES, "witness")
    with (site.credentials / "acl").open("a") as acl:
        acl.write("\nuser witness\ntopic readwrite #\n")
    site.start()
    clients = {role: subscribe("#", broker=site.login(role)) for role in (*ROLES, "witness")}
    for role, client in clients.items():
        for topic in RIGHTS:
            client.publish(topic, role)
    for client in clients.values():
        client.publish("elsewhere/last", "")  # whatever the broker owed this client comes before the answer

    for topic, (writers, readers) in RIGHTS.items():
        heard = {
            role: {message.payload.decode() for message in client.messages if message.topic == topic}
            for role, client in clients.items()
        }
        assert heard["witness"] == {*writers.split(), "witness"}, topic
        assert {role for role in ROLES if heard[role]} == set(readers.split()), topic


def test_every_topic_has_been_given_rights():
    assert len(RIGHTS) - 1 == len([name for name in dir(Topics) if name[0] != "_"]) - len(
        ["prefix", "levels"]
    )


def test_commands_work_in_their_roles(make_site, fcwatch, subscribe, tmp_path):
    site = make_site("gateway", *ROLES[:-1]).start()
    config = {"models": ["sofc"], "units": {"sofc/sim": {"simulated": True, "actuate": ["shut_down"]}}}
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    agent = fcwatch.spawn("run", "config.yaml", *site.options("agent"))
    watch = fcwatch.spawn("watch", *site.options("viewer"))
    sensor, controller, viewer = (
        subscribe("#", broker=site.login(role)) for role in ("sensor", "controller", "viewer")
    )
    agent.wait_for("is online")

    unit = Sofc("sim", source="simulated", run="1")
    sensor.publish(unit.topic, unit.samples(150) + unit.samples(60, ruptured=True))
    watch.wait_for(RUPTURE)
    command = controller.wait_for()
    controller.publish(f"{command.topic}/reply", {"id": command.json["id"], "accepted": True})
    viewer.wait_for(lambda message: (message.json.get("command") or {}).get("state") == "accepted")
    assert "acknowledged" in fcwatch.run("ack", "sofc/sim", *site.options("operator")).stdout
    refusal = fcwatch.run("shelve", "sofc/sim", "--timeout", 0.3, *site.options("viewer"), code=1)
    assert "this user may operate" in refusal.stderr
    replayed = fcwatch.run("simulate", "sofc", "--duration", 50, "--speed", "max", *site.options("replay"))
    assert "took in all 50 samples" in replayed.stderr


@pytest.mark.parametrize("who", ["nobody", "wrong password", "bridge"])
def test_stranger_is_turned_away_on_both_ports(make_site, who):
    site = make_site("gateway", "viewer", "operator").start()
    login = {
        "nobody": replace(site.login("viewer"), username=None, password_file=None),
        "wrong password": replace(site.login("viewer"), username="operator"),
        "bridge": replace(site.login("viewer"), username="bridge"),
    }[who]
    answers = []
    for broker in (login, replace(login, url=site.url, ca_file=None)):
        client = broker.paho_client(reconnect_on_failure=False)
        client.on_connect = lambda client, _data, _flags, reason, _more: (
            answers.append(str(reason)),
            client.disconnect(),
        )
        client.loop_forever()
    assert answers == ["Not authorized"] * 2


def test_new_user_and_host_keep_the_old_credentials(make_site, subscribe):
    site = make_site("gateway", "viewer")
    before = {name: (site.credentials / name).read_text() for name in ("ca.crt", "passwords", "server.crt")}
    make_credentials(site.credentials, "viewer", "operator", options=("--host", "gateway.example.com"))
    assert (site.credentials / "ca.crt").read_text() == before["ca.crt"]
    assert (site.credentials / "passwords").read_text().startswith(before["passwords"] + "operator:")
    assert (site.credentials / "server.crt").read_text() != before["server.crt"]
    public = {path.name for path in site.credentials.iterdir() if path.stat().st_mode & 0o077}
    assert public == {"ca.crt", "server.crt"}
    site.start()
    for user in ("viewer", "operator"):
        assert subscribe(broker=site.login(user)).client.is_connected()
