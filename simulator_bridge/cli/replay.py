"""`fcwatch replay`: a recorded log, published as if it were happening."""

import tempfile
from pathlib import Path

import click

from fcwatch.broker import Broker, broker_options
from fcwatch.logs.options import LogOptions, log_options
from fcwatch.logs.reader import read_log
from fcwatch.model import load_model
from fcwatch.stopping import run_until_stopped
from simulator_bridge.cli.options import publishing_options
from simulator_bridge.publisher import Feed, Publisher
from simulator_bridge.spool import Spool


@click.command()
@click.argument("log", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--model", required=True, metavar="pemfc|sofc|FILE", help="Names the plant and the log's columns."
)
@publishing_options("replay")
@click.option("--no-agent", is_flag=True, help="Publish even if no agent answers, for other subscribers.")
@log_options
@broker_options
def replay(
    log: Path,
    model: str,
    unit: str,
    speed: float,
    patience: float,
    no_agent: bool,
    options: LogOptions,
    broker: Broker,
) -> None:
    """Publish a recorded log to an agent, and check that it took in every sample."""
    profile = load_model(model).profile
    with tempfile.TemporaryFile() as file:
        spool = Spool(file, len(profile.signals))
        for chunk in read_log(log, profile, options=options, progress="Reading"):
            spool.add(chunk.times, chunk.values)
        feed = Feed(profile=profile, unit=unit, source="replay", blocks=spool, total=spool.rows)
        run_until_stopped(
            Publisher(broker, feed, speed=speed, needs_agent=not no_agent, patience=patience).run()
        )
