"""The `fcwatch` command. A part is imported only when one of its commands runs, so `--help` is instant."""

import importlib
import logging
import os
import sys
from typing import Any

import click

from fcwatch.deferred import defer
from fcwatch.errors import InputError, OperationError

# command: (module that defines a click command of that name, extra that it needs, summary)
COMMANDS = {
    "demo": ("simulator_bridge.cli.demo", "demo", "Run a broker, the agent and two simulated plants."),
    "run": ("agent.cli.run", None, "Diagnose telemetry and publish alarms."),
    "check": ("agent.cli.check", None, "Check a config, its models, the disk and the broker."),
    "watch": ("agent.cli.watch", None, "Show active alarms, then each change."),
    "dashboard": ("agent.cli.dashboard", "dashboard", "Serve a live page and Prometheus metrics."),
    "ack": ("agent.cli.operate", None, "Acknowledge a unit's alarms."),
    "reset": ("agent.cli.operate", None, "Reset a latched alarm."),
    "shelve": ("agent.cli.operate", None, "Silence an alarm or a unit for a time."),
    "forget": ("agent.cli.operate", None, "Retire a unit and its retained topics."),
    "history": ("agent.cli.history", None, "List or export the alarm journal."),
    "simulate": ("simulator_bridge.cli.simulate", None, "Publish or save a simulated plant's signals."),
    "replay": ("simulator_bridge.cli.replay", None, "Publish a recorded log to an agent."),
    "diagnose": ("agent.cli.diagnose", None, "Give the alarms of a recorded log, with no broker."),
    "init": ("trainer.cli.init", None, "Write a plant profile from a log."),
    "train": ("trainer.cli.train", "train", "Train a model from logs or a simulator."),
    "calibrate": ("agent.cli.calibrate", None, "Adapt a model to one unit from a healthy log."),
    "evaluate": ("trainer.cli.evaluate", None, "Score a model on labelled logs."),
    "reproduce": ("trainer.cli.reproduce", "train", "Rerun the experiments of the two papers."),
}


class _LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, extra, _ = COMMANDS[cmd_name]
        if cmd_name == "run":
            defer("urllib.request")  # 2 MiB with http and email, which paho needs only to find a proxy
        try:
            command: click.Command = getattr(importlib.import_module(module), cmd_name)
        except ModuleNotFoundError as error:
            if extra is None:
                raise
            raise OperationError(
                f"{cmd_name} needs {error.name}: in fcwatch's source folder, run pip install '.[{extra}]'"
            ) from error
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, _, summary) in COMMANDS.items()])


@click.group(cls=_LazyCommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="fcwatch")
def fcwatch() -> None:
    """Fault monitor for fuel-cell systems."""


def main() -> Any:
    # The matrices here are small: a BLAS thread pool would only spin on a gateway's other cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    for package in ("fcwatch", "agent", "trainer", "simulator_bridge"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        return fcwatch.main(prog_name="fcwatch", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except click.Abort:
        return 130
    except InputError as error:
        return _fail(str(error), 2)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        return _fail(f"{error.filename}: {error.strerror}", 2)
    except (OperationError, OSError) as error:
        return _fail(str(error), 1)


def _fail(message: str, code: int) -> int:
    print(f"fcwatch: {' '.join(message.split())}", file=sys.stderr)
    return code
