"""Does to a real agent and broker what a gateway's life does, and checks that no alarm is lost.

python -m benchmarks.fault_injection [TRIAL]... [--seed N]

All data is simulated, and all traffic stays on loopback. It exits 1 if any check fails.
"""

import tempfile
import time
from pathlib import Path

import click

from benchmarks.faults import crashes, junk, load
from benchmarks.faults.rig import Rig
from tests.support import Commands, Mosquitto


def _overload(rig, _seed):
    figures = load.overload(rig, seconds=30)
    assert figures["slowest acknowledgement, s"] < 1, figures
    return figures


TRIALS = {
    "crashes": (crashes.CONFIG, lambda rig, seed: crashes.crashes(rig, kills=200, restarts=50, seed=seed)),
    "junk": (junk.CONFIG, lambda rig, seed: junk.junk(rig, count=100_000, seed=seed)),
    "soak": (load.CONFIG, lambda rig, _seed: load.soak(rig, samples=10_000_000)),
    "overload": (load.CONFIG, _overload),
}


@click.command(help=__doc__)
@click.argument("trials", nargs=-1, type=click.Choice(list(TRIALS)))
@click.option("--seed", default=0)
def main(trials, seed):
    failed = False
    for name in trials or TRIALS:
        (config, trial), began = TRIALS[name], time.monotonic()
        with (
            tempfile.TemporaryDirectory() as folder,
            Mosquitto(Path(folder) / "broker") as mosquitto,
            Commands(folder) as commands,
            Rig(commands, mosquitto, **config) as rig,
        ):
            try:
                verdict, figures = "passed", trial(rig, seed)
            except (AssertionError, TimeoutError) as error:
                verdict, figures, failed = f"FAILED ({error})", {}, True
        click.echo(f"{name}: {verdict} in {time.monotonic() - began:.0f} s")
        for label, value in figures.items():
            click.echo(f"  {label:34}{value:>12,}")
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
