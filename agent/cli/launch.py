"""The arguments that `run` and `check` share."""

import functools
from collections.abc import Callable
from pathlib import Path

import click

from agent.setup import Launch
from fcwatch.broker import Broker, broker_options, given_broker_options

config_argument = click.argument("config", required=False, type=click.Path(path_type=Path))
state_dir_option = click.option(
    "--state-dir",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Holds the journal and the incident logs.  [default: ~/.local/state/fcwatch]",
)


def launch_options(command: Callable[[Launch], None]) -> Callable[..., None]:
    @config_argument
    @click.option(
        "--model", "models", multiple=True, metavar="pemfc|sofc|FILE", help="A plant's model; repeatable."
    )
    @state_dir_option
    @broker_options
    @functools.wraps(command)
    def with_launch(
        config: Path | None, models: tuple[str, ...], state_dir: Path | None, broker: Broker
    ) -> None:
        command(Launch(config, models, state_dir, given_broker_options()))

    return with_launch
