"""`fcwatch demo`: the real commands, wired together around simulated plants."""

import asyncio
import contextlib
import logging
import secrets
import signal
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

import aiomqtt
import click
import msgspec
import yaml

from fcwatch.broker import Broker, broker_options, given_broker_options, name_failure
from fcwatch.errors import InputError, OperationError
from fcwatch.messages import Status
from fcwatch.profile import ADJUST_WATER, SHUT_DOWN
from fcwatch.stopping import run_until_stopped
from simulator_bridge import pemfc, sofc
from simulator_bridge.children import Children
from simulator_bridge.cli.options import POSITIVE
from simulator_bridge.embedded_broker import embedded_broker

AGENT_START = 60.0  # s allowed
PEMFC_SPEED, SOFC_SPEED = 3, 100
PEMFC_ONSETS = dict(zip(pemfc.FAULTS, (45, 54, 63, 72), strict=True))  # s of the plant's time
CARBON_ONSET, RUPTURE_ONSET = 500, 2200

log = logging.getLogger(__name__)


@click.command()
@click.option("--seconds", type=POSITIVE, default=120, help="How long the plants run.  [default: 120]")
@broker_options
def demo(broker: Broker, seconds: float) -> None:
    """Run the agent, the dashboard and simulated plants with all six faults, and show the alarms.

    Without --broker, the demo runs its own on a free loopback port.
    """
    given = given_broker_options()
    if "url" not in given and set(given) - {"prefix"}:
        raise InputError("the demo's own broker takes no user or certificate; give --broker too")
    # Closing the terminal cleans up as SIGTERM does.
    signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    with (
        contextlib.suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="fcwatch-demo-") as folder,
    ):
        run_until_stopped(_demo(broker, given, Path(folder), seconds))
    log.info("The demo has ended and cleaned up")


async def _demo(broker: Broker, given: dict[str, str], folder: Path, seconds: float) -> None:
    name = f"demo-{secrets.token_hex(2)}"  # of the agent and its SOFC; the PEMFC units add a number
    pemfc_units = {f"{name}-{number}": fault for number, fault in enumerate(PEMFC_ONSETS, 1)}
    units = [("sofc", name), *(("pemfc", unit) for unit in pemfc_units)]
    config = _write_config(folder, name, units)

    async with contextlib.AsyncExitStack() as stack:
        start = stack.enter_async_context
        if "url" not in given:
            given = {**given, "url": await start(embedded_broker())}
            broker = Broker(**given)
        log.info("Broker at %s", broker.url)
        online = await start(_following(broker, name, units))
        flags = {field: "--broker" if field == "url" else f"--{field.replace('_', '-')}" for field in given}
        children = Children([f"{flags[field]}={value}" for field, value in given.items()])

        await start(children.running("run", str(config), "--state-dir", str(folder / "state")))
        await start(children.running("dashboard", "--port", "0"))
        if not await children.while_all_run(online, AGENT_START):
            raise OperationError(f"the agent did not come online within {AGENT_START:g} s")
        await start(children.running("watch"))

        _announce(name, pemfc_units, seconds)
        faults = [f"--fault={sofc.CARBON}@{CARBON_ONSET}:0.4", f"--fault={sofc.RUPTURE}@{RUPTURE_ONSET}"]
        arguments = ["simulate", "sofc", f"--unit={name}", f"--speed={SOFC_SPEED}", "--ratio=2.2", *faults]
        await start(children.running(*arguments, on_log=lambda line: log.info("sofc/%s: %s", name, line)))
        for seed, (unit, fault) in enumerate(pemfc_units.items()):
            arguments = ["simulate", "pemfc", f"--unit={unit}", f"--speed={PEMFC_SPEED}", f"--seed={seed}"]
            await start(children.running(*arguments, f"--fault={fault}@{PEMFC_ONSETS[fault]}"))
        await children.while_all_run(asyncio.Future(), seconds)


def _write_config(folder: Path, name: str, units: list[tuple[str, str]]) -> Path:
    """The agent serves only the demo's units, as the broker may carry real ones."""
    config = {
        "format": 1,
        "agent": name,
        "serve": [f"{plant}/{unit}" for plant, unit in units],
        "units": {f"sofc/{name}": {"simulated": True, "actuate": [ADJUST_WATER, SHUT_DOWN]}},
        "diagnosis_interval": 1,
    }
    path = folder / "agent.yaml"
    path.write_text(yaml.safe_dump(config))
    return path


def _announce(name: str, pemfc_units: dict[str, str], seconds: float) -> None:
    plan = [
        (CARBON_ONSET / SOFC_SPEED, f"sofc/{name}", f"{sofc.CARBON}; the agent commands more water"),
        (RUPTURE_ONSET / SOFC_SPEED, f"sofc/{name}", f"{sofc.RUPTURE}; the agent commands a shutdown"),
        *((PEMFC_ONSETS[fault] / PEMFC_SPEED, f"pemfc/{unit}", fault) for unit, fault in pemfc_units.items()),
    ]
    log.info(
        "Simulated plants run for %g s (Ctrl-C stops them): sofc at %d× and pemfc at %d× real time.\n"
        "Alarms show each plant's own clock, which therefore runs ahead. Faults:",
        *(seconds, SOFC_SPEED, PEMFC_SPEED),
    )
    for after, unit, fault in sorted(plan):
        log.info("  after %2.0f s  %-18s %s", after, unit, fault)


@contextlib.asynccontextmanager
async def _following(
    broker: Broker, agent: str, units: list[tuple[str, str]]
) -> AsyncIterator[asyncio.Future[object]]:
    """Yield a future for the agent's coming online. Afterwards, delete what the demo left retained."""
    topics = broker.topics
    retained = {topics.status(agent), topics.claim(agent), *(topics.diagnosis(*unit) for unit in units)}
    online: asyncio.Future[object] = asyncio.Future()

    async def listen(client: aiomqtt.Client) -> None:
        async for message in client.messages:
            if message.retain:  # nothing of this demo's can be older than the subscription
                continue
            if message.topic.value != topics.status(agent):
                retained.add(message.topic.value)
            elif not online.done() and msgspec.json.decode(message.payload, type=Status).status == "online":
                online.set_result(None)

    try:
        async with broker.client() as client:
            filters = [topics.status(agent), *(topics.alarm(*unit, "+") for unit in units)]
            await client.subscribe([(topic, 0) for topic in filters])
            listener = asyncio.create_task(listen(client))
            try:
                yield online
            finally:
                listener.cancel()
                await asyncio.gather(listener, return_exceptions=True)
                for topic in retained:
                    await client.publish(topic, b"", qos=1, retain=True)
    except aiomqtt.MqttError as error:
        raise OperationError(name_failure(broker, error)) from None
