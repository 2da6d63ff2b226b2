"""What the outbox sends after an outage, to a real broker."""

import asyncio
import time
from contextlib import closing

from agent.core.alarms import AlarmBoard
from agent.core.finding import Finding
from agent.core.mitigation import Order
from agent.journal import Entry, Journal
from agent.outbox import Outbox
from fcwatch.messages import Action, Command
from fcwatch.profile_file import load_profile


def command(name):
    action = Action("shut_down", "")
    return Command(
        id=name, plant="sofc", unit="a1", alarm="x", occurrence="1", action=action, issued=0, expires=4e9
    )


def test_expired_command_and_one_from_before_a_restart_are_never_sent(tmp_path, mosquitto, subscribe):
    controller = subscribe("fcwatch/sofc/a1/commands")
    with closing(Journal(tmp_path, 100)) as journal:
        journal.write([Entry(1, time.time(), command("before the restart"))])

    async def come_back(outbox):
        outbox.add(
            [Order(command("expired"), time.monotonic()), Order(command("fresh"), time.monotonic() + 600)]
        )
        async with mosquitto.broker.client() as client, asyncio.TaskGroup() as tasks:
            working = [tasks.create_task(job) for job in (outbox.commit(), outbox.deliver(client, (), list))]
            await outbox.shorter_than(1)
            for task in working:
                task.cancel()
        await outbox.close()

    with closing(Journal(tmp_path, 100)) as journal:
        asyncio.run(come_back(Outbox(journal, mosquitto.broker.topics)))
    assert controller.wait_for().json["id"] == "fresh"


def test_undelivered_changes_go_out_in_order_after_the_delivered_state(make_rig):
    rig = make_rig()
    board = AlarmBoard(load_profile("sofc"), "a1", "digest", source="live")
    events = [("sensor_fault", True), ("anomaly", True), ("anomaly", False), ("anomaly", True)]
    changes = [
        board.apply(Finding("", name, active, 0, 1, (), Action("inspect", ""))) for name, active in events
    ]
    with closing(Journal(rig.folder / "state", 100)) as journal:
        journal.write([Entry(change.sequence, 0, change) for change in changes], delivered=2)
    rig.start()
    rig.settle()
    assert [alarm["sequence"] for alarm in rig.heard("/alarms/")] == [1, 3, 4]
