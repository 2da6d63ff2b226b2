"""`fcwatch run`."""

import asyncio
import signal
from contextlib import closing

import click

from agent.cli.launch import launch_options
from agent.journal import Journal
from agent.service import Service
from agent.setup import Launch
from fcwatch.allocator import reuse_freed_memory


@click.command()
@launch_options
def run(launch: Launch) -> None:
    """Diagnose telemetry and publish alarms, until SIGTERM. SIGHUP reloads CONFIG and the models.

    With no CONFIG and no --model, this serves the two shipped models.
    """
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a reload this early has nothing to add
    reuse_freed_memory()
    setup = launch.load()
    with closing(Journal(setup.state_dir, setup.config.limits.journal_changes)) as journal:
        asyncio.run(Service(launch, setup, journal).run())
