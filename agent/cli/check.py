"""`fcwatch check`."""

import asyncio
import os
import secrets
import shutil
import sqlite3
import tempfile
from pathlib import Path

import aiomqtt
import click

from agent.cli.launch import launch_options
from agent.journal import FILE_NAME, inspect_journal
from agent.setup import Launch, Setup
from fcwatch.broker import name_failure
from fcwatch.errors import InputError, OperationError
from fcwatch.text import harmless

CHANGE_BYTES = 1_000  # about what one change takes in the journal
LEAST_FREE = 10e6  # bytes
PATIENCE = 5.0  # seconds


@click.command()
@launch_options
def check(launch: Launch) -> None:
    """Check what `run` needs with the same arguments: CONFIG, models, disk and broker.

    It leaves the journal as it is, and is safe beside a running agent.
    """
    setup = launch.load()
    config = setup.config
    commanded = sum(bool(unit.actuate) for unit in config.units.values())
    _say("config", f"agent {setup.agent}; {len(config.units)} configured units, {commanded} with commands")
    for plant, model in setup.plants.items():
        _say("model", f"{plant}: {model.digest}, {model.card.method}, trained on {model.card.trained_on}")
    if setup.own_models:
        _say("model", f"{len(setup.own_models)} units have their own")
    failures = []
    for part, test in (("disk", _check_disk), ("broker", _check_broker)):
        try:
            _say(part, test(setup))
        except OperationError as error:
            _say(part, str(error), "FAILED")
            failures.append(str(error))
    if failures:
        raise OperationError("; ".join(failures))


def _say(part: str, text: str, verdict: str = "ok") -> None:
    click.echo(harmless(f"{verdict:7}{part:7}{text}"))


def _check_disk(setup: Setup) -> str:
    folder, limits = setup.state_dir.absolute(), setup.config.limits
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise InputError(f"{existing}: not a folder; give another state folder")
    try:
        with tempfile.TemporaryFile(dir=existing, buffering=0) as file:
            file.write(bytes(4096))
            os.fsync(file.fileno())
    except OSError as error:
        raise OperationError(f"{existing}: cannot be written ({error.strerror})") from None
    free = shutil.disk_usage(existing).free
    if free < LEAST_FREE:
        raise OperationError(f"{existing}: only {free / 1e6:.1f} MB is free; make room")
    most = limits.journal_changes * CHANGE_BYTES / 1e6 + limits.incident_megabytes
    journal = _check_journal(folder / FILE_NAME)
    return f"{folder}: {journal}; {free / 1e6:,.0f} MB free, of which it may use {most:,.0f}"


def _check_journal(path: Path) -> str:
    if not path.exists():
        return "no journal yet"
    try:
        return f"{inspect_journal(path):,} changes in the journal"
    except sqlite3.Error as error:
        raise OperationError(
            f"{path}: cannot be read ({error}); `run` sets a corrupt journal aside"
        ) from None


def _check_broker(setup: Setup) -> str:
    try:
        asyncio.run(_echo(setup))
    except aiomqtt.MqttError as error:
        raise OperationError(name_failure(setup.broker, error)) from None
    except TimeoutError:
        raise OperationError(
            f"{setup.broker.url}: connected, but a message on {setup.broker.topics.probe(setup.agent)} "
            "did not come back; check the broker's access rules"
        ) from None
    return f"{setup.broker.url}: connected, published and received"


async def _echo(setup: Setup) -> None:
    topic, token = setup.broker.topics.probe(setup.agent), f"check-{secrets.token_hex(4)}"
    async with setup.broker.client(f"fcwatch-{token}", timeout=PATIENCE) as client:
        await client.subscribe(topic, 1)
        await client.publish(topic, token, 1)
        async with asyncio.timeout(PATIENCE):
            async for message in client.messages:
                if message.payload == token.encode():
                    return
