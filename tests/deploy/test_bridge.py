import json
from types import SimpleNamespace

import pytest

from benchmarks.faults.rig import RUPTURE, Sofc
from tests.deploy.sites import Link
from tests.support import wait_until


@pytest.fixture
def central(make_site):
    site = make_site("central", "operator", "bridge")
    with (site.credentials / "acl").open("a") as acl:  # so that only the bridge's own config holds it back
        acl.write("topic write fcwatch/#\n\nuser operator\ntopic read fcwatch/#\n")
    return site.start()


@pytest.fixture
def make_gateway(make_site, central, stack, subscribe):
    def make(name):
        site, link = make_site(name, "sensor", "agent"), stack.enter_context(Link(central.tls_port))
        site.bridge_to(central, link.port)
        site.start()
        sensor = subscribe(broker=site.login("sensor"))
        local = subscribe("fcwatch/+/+/alarms/+", "fcwatch/+/+/operator", broker=site.login("agent"))
        return SimpleNamespace(name=name, site=site, link=link, sensor=sensor, local=local)

    return make


def alarms(client):
    return [message.json for message in client.messages if "/alarms/" in message.topic]


def first_sightings(changes):
    return list(dict.fromkeys(change["id"] for change in changes))


def rupture(gateway, name, *, mended=False):
    unit = Sofc(name)
    gateway.sensor.publish(unit.topic, unit.samples(150) + unit.samples(60, ruptured=True))
    wanted = [(name, RUPTURE, "raised")]
    if mended:
        gateway.sensor.publish(unit.topic, unit.samples(900))
        wanted.append((name, RUPTURE, "cleared"))
    wait_until(lambda: {(a["unit"], a["alarm"], a["change"]) for a in alarms(gateway.local)} >= set(wanted))


def test_every_change_crosses_a_cut_link_and_acknowledgements_find_their_agent(
    central, make_gateway, fcwatch, subscribe, tmp_path
):
    centre = subscribe("#", broker=central.login("operator"))
    north, south = gateways = make_gateway("north"), make_gateway("south")
    for name, site in ((gateway.name, gateway.site) for gateway in gateways):
        config = {"agent": name, "state_dir": f"{name}/state", "models": ["sofc"], "no_data_after": 3600}
        (tmp_path / f"{name}.yaml").write_text(json.dumps(config))
        fcwatch.spawn("run", f"{name}.yaml", *site.options("agent"))
    for gateway in gateways:
        topic = f"fcwatch/agents/{gateway.name}/status"
        centre.wait_for(lambda m, topic=topic: m.topic == topic and m.json["status"] == "online")
    rupture(north, "n1")
    centre.wait_for(lambda message: "/n1/alarms/" in message.topic)

    north.link.state = "mute"
    rupture(north, "n2", mended=True)
    wait_until(lambda: north.link.swallowed)
    north.link.state = "down"
    wait_until(lambda: north.link.refused)
    centre.publish("fcwatch/sofc/n1/operator", {"id": "late", "request": "acknowledge"})
    rupture(north, "n3", mended=True)
    rupture(south, "s1")
    centre.wait_for(lambda message: "/s1/alarms/" in message.topic)
    assert {alarm["unit"] for alarm in alarms(centre)} == {"n1", "s1"}

    north.link.state = "up"
    centre.wait_for(lambda m: m.topic == "fcwatch/agents/north/units" and "sofc/n3" in m.json["units"])
    for unit in ("n1", "s1"):
        answer = fcwatch.run("ack", f"sofc/{unit}", RUPTURE, "--timeout", 60, *central.options("operator"))
        assert "acknowledged" in answer.stdout
    for gateway in gateways:
        journal = fcwatch.run("history", f"{gateway.name}.yaml", "--json").stdout
        made = first_sightings(map(json.loads, journal.splitlines()))
        centre.wait_for(lambda message, last=made[-1]: message.json.get("id") == last)
        assert first_sightings(alarm for alarm in alarms(centre) if alarm["agent"] == gateway.name) == made
    acknowledged = {(a["agent"], a["unit"]) for a in alarms(centre) if a["change"] == "acknowledged"}
    assert acknowledged == {("north", "n1"), ("south", "s1")}
    assert sum(message.topic.endswith("/reply") for message in centre.messages) == 2
    assert not any(message.topic.endswith(("/telemetry", "/diagnosis")) for message in centre.messages)

    watch = fcwatch.spawn("watch", *central.options("operator"))
    for seen in ("sofc/n1", "sofc/n2", "sofc/s1", "north is online", "south is online"):
        watch.wait_for(seen)


def test_long_outage_and_a_broker_restart_lose_nothing(central, make_gateway, subscribe):
    centre = subscribe("#", broker=central.login("operator"))
    gateway = make_gateway("north")
    gateway.local.publish("fcwatch/sofc/a1/alarms/anomaly", {"id": "first"}, retain=True)
    centre.wait_for()
    gateway.link.state = "down"
    wait_until(lambda: gateway.link.refused)

    agent = subscribe(broker=gateway.site.login("agent"))
    changes = [{"id": number} for number in range(3000)]  # mosquitto's default queue holds 1,000
    for change in changes:
        topic = f"fcwatch/sofc/u{change['id'] % 20}/alarms/anomaly"
        agent.publish(topic, change, retain=True, wait=change is changes[-1])
        agent.publish("fcwatch/agents/north/status", change, retain=True, wait=change is changes[-1])
    gateway.site.stop()
    tries = gateway.link.refused
    gateway.site.start()
    wait_until(lambda: gateway.link.refused > tries)
    gateway.link.state = "up"

    centre.wait_for(lambda message: message.topic.endswith("/status"))
    agent.publish("fcwatch/sofc/a1/alarms/anomaly", {"id": "last"}, retain=True)
    centre.wait_for(lambda message: message.json["id"] == "last")
    assert first_sightings(alarms(centre)) == ["first", *range(3000), "last"]
    assert [m.json for m in centre.messages if m.topic.endswith("/status")] == changes[-1:]
