"""Kills the agent and restarts the broker at random, while faults come and go and an operator answers."""

import contextlib
import itertools
import random
import signal
import threading
import time

import msgspec

from benchmarks.faults.rig import RUPTURE, Sofc

CONFIG = {"no_data_after": 3600, "limits": {"journal_changes": 10_000_000}}


def crashes(rig, kills, restarts, seed=0):
    chance = random.Random(seed)
    rig.start()
    kept = _alarms_to_keep(rig)
    churning = [Sofc(f"churn-{number}") for number in range(6)]
    events = ["kill"] * kills + ["restart"] * restarts
    chance.shuffle(events)
    ways = itertools.cycle(itertools.product((False, True), repeat=2))
    _listen_without_queueing(rig)
    with _streaming(rig, churning, random.Random(seed + 1)):
        for event in events:
            time.sleep(chance.uniform(0, 0.5))
            assert rig.agent.poll() is None, f"the agent ended by itself:\n{rig.agent.err}"
            if event == "restart":
                _restart_broker(rig, *next(ways), outage=chance.uniform(0, 0.3))
            else:
                rig.agent.stop(signal.SIGKILL)
                # Some kills then land in the start-up, while the journal is being opened or replayed.
                rig.spawn() if chance.random() < 0.25 else rig.start()
    began = time.time()
    rig.status(lambda status: status["status"] == "online" and status["time"] > began, rig.mark())
    for unit in churning:
        rig.feed(unit, 300, ruptured=True)
    rig.settle()
    return {"kills": kills, "broker restarts": restarts, **_audit(rig, kept, churning)}


def _alarms_to_keep(rig):
    units = {state: Sofc(state) for state in ("unacknowledged", "acknowledged", "latched")}
    for unit in units.values():
        rig.feed(unit, 150)
        rig.feed(unit, 60, ruptured=True)
    rig.feed(units["latched"], 900)
    rig.alarm("acknowledged")
    rig.ask("acknowledged", "acknowledge")
    return [rig.alarm(state, state=state) for state in units]


def _listen_without_queueing(rig):
    """At QoS 0 the broker passes an alarm on before it acknowledges it, so a kill hides nothing from us."""
    rig.client.wait_connected()
    mark = rig.mark()
    rig.client.client.subscribe("fcwatch/+/+/alarms/+", 0)
    rig.client.publish("fcwatch/sofc/witness/progress", {})
    rig.wait_for("fcwatch/sofc/witness/progress", start=mark)


def _restart_broker(rig, persistence, kill, outage):
    rig.mosquitto.stop(kill=kill)
    time.sleep(outage)
    rig.agent.send_signal(signal.SIGSTOP)  # until the witness is back
    rig.mosquitto.persistence = persistence
    rig.mosquitto.start()
    _listen_without_queueing(rig)
    mark = rig.mark()
    began = time.time()
    rig.agent.send_signal(signal.SIGCONT)
    rig.status(lambda status: status["status"] == "online" and status["time"] > began, mark)


@contextlib.contextmanager
def _streaming(rig, units, chance):
    done = threading.Event()
    publish = rig.client.client.publish  # at QoS 0: what is sent during an outage is lost

    def stream():
        ruptured = dict.fromkeys(units, False)
        for number in itertools.count():
            if done.wait(0.03):
                return
            unit = chance.choice(units)
            ruptured[unit] ^= chance.random() < 0.4
            publish(unit.topic, msgspec.json.encode(unit.samples(200, ruptured=ruptured[unit])))
            name = f"operator-{number}"
            request = {"request": chance.choice(["acknowledge", "reset"]), "id": name, "operator": name}
            publish(f"fcwatch/sofc/{chance.choice(units).name}/operator", msgspec.json.encode(request))

    thread = threading.Thread(target=stream)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _audit(rig, kept, churning):
    journal = rig.journal()
    heard = [m.json for m in rig.client.messages if "/alarms/" in m.topic and not m.retain]
    first_heard = list({alarm["id"]: alarm for alarm in heard}.values())
    assert first_heard == journal, "the broker did not get the journal's changes, or not in order"
    by_id = {alarm["id"]: alarm for alarm in journal}
    assert all(alarm == by_id[alarm["id"]] for alarm in heard), "a redelivery differed"
    sequences = [alarm["sequence"] for alarm in journal]
    assert sequences == list(range(1, len(journal) + 1)), "the sequence has a gap or a repeat"

    state = {f"fcwatch/sofc/{alarm['unit']}/alarms/{alarm['alarm']}": alarm for alarm in journal}
    assert rig.retained() == state, "the retained state differs from the journal"
    assert all(alarm in state.values() for alarm in kept), "a latch or an acknowledgement was lost"
    for unit in churning:
        alarm = state[f"fcwatch/sofc/{unit.name}/alarms/{RUPTURE}"]
        assert alarm["state"] in ("unacknowledged", "acknowledged"), f"{unit.name} is faulty with no alarm"

    replies = rig.heard("/operator/reply")
    done = {
        r["id"] for r in replies if r["accepted"] and ":" in r["reason"] and r["id"].startswith("operator")
    }
    assert done <= {alarm["operator"] for alarm in journal}, "an accepted request is not in the journal"
    return {
        "changes, all delivered in order": len(journal),
        "redelivered": len(heard) - len(journal),
        "operator requests kept": len(done),
    }
