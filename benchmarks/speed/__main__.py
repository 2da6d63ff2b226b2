"""Measures fcwatch beside its peers, and says whether each row meets its target.

All data is simulated, and all traffic stays on loopback. It needs Linux and, for the agent's rows,
mosquitto. It exits 1 if a row falls short.
"""

import json
import platform
import tempfile
from functools import partial
from pathlib import Path

import click
from threadpoolctl import threadpool_limits

from benchmarks import methods
from benchmarks.speed import offline, scaling, streaming
from tests.support.mosquitto import find_mosquitto

# name: (what measures it, its usual repeats, whether it needs a broker)
ROWS = {
    "cpu": (streaming.cpu, 3, True),
    "batches": (streaming.batches, 3, True),
    "burst": (streaming.burst, 3, True),
    "latency": (streaming.latency, 3, True),
    "memory": (streaming.memory, 1, True),
    "start": (streaming.start, 3, True),
    "inference": (partial(offline.method, methods.inference, 10), 1, False),
    "fit": (partial(offline.method, methods.fit, 10), 1, False),
    "search": (partial(offline.method, methods.search, 6), 1, False),
    "simulate": (offline.simulate, 1, False),
    "diagnose": (offline.diagnose, 1, False),
    "train": (offline.train, 1, False),
}
ON_REQUEST = {
    "fit-log": (partial(offline.method, methods.fit_log, 10), 1, False),
    "scaling-logs": (scaling.logs, 1, False),
    "scaling-fleet": (scaling.fleet, 1, True),
    "scaling-shapes": (scaling.shapes, 3, False),
    "scaling-dashboard": (scaling.dashboard, 1, True),
}


@click.command(help=__doc__, epilog=f"Rows: {', '.join(ROWS)}.\n\nOnly if named: {', '.join(ON_REQUEST)}.")
@click.argument("rows", nargs=-1, type=click.Choice([*ROWS, *ON_REQUEST]), metavar="[ROW]...")
@click.option("--repeats", type=click.IntRange(1), help="Of each measurement.  [default: 3; 1 for slow rows]")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
def main(rows, repeats, as_json):
    chosen = {name: (ROWS | ON_REQUEST)[name] for name in rows or ROWS}
    if not find_mosquitto() and (needy := [name for name, (_, _, broker) in chosen.items() if broker]):
        raise click.ClickException(f"install mosquitto or set FCWATCH_MOSQUITTO, for {', '.join(needy)}")
    click.echo(f"Python {platform.python_version()} on {platform.machine()}, simulated data", err=True)
    short = False
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        for name, (measure, usual, _) in chosen.items():
            for figure in measure(Path(folder), repeats or usual):
                click.echo(json.dumps({"row": name} | figure.as_dict()) if as_json else figure)
                short |= figure.verdict == "SHORT"
    raise SystemExit(short)


if __name__ == "__main__":
    main()
