"""`fcwatch simulate`: a simulated plant's signals, published or saved."""

import logging
import math
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from fcwatch.broker import Broker, broker_options, given_broker_options
from fcwatch.errors import InputError
from fcwatch.profile import BUILT_IN
from fcwatch.profile_file import load_profile
from fcwatch.stopping import run_until_stopped
from simulator_bridge import pemfc, sofc
from simulator_bridge.cli.options import AMOUNT, FAULT, LOAD, MOMENT, POSITIVE, STOP, publishing_options
from simulator_bridge.publisher import Feed, Publisher
from simulator_bridge.scenario import Run
from simulator_bridge.sofc_commands import SofcCommands
from simulator_bridge.telemetry import samples_a_tick

SAVED_DURATION = {"pemfc": 600.0, "sofc": 21_600.0}  # s, where --out has no --duration
LARGEST_FILE = 100_000_000  # samples
SAVED_PIECE = 5000  # samples
# The parameters that only one plant has.
OWN_OPTIONS = {"pemfc": ("load", "variance", "drift"), "sofc": ("paper", "cold", "ratio", "exchanger")}

log = logging.getLogger(__name__)


@click.command()
@click.argument("plant", type=click.Choice(BUILT_IN))
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="Save a CSV log; do not publish."
)
@click.option(
    "--duration",
    type=POSITIVE,
    metavar="SECONDS",
    help="Of the plant's time.  [default: endless; with --out, 600 for pemfc and 21600 for sofc]",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Fixes loads, noise and drift.  [default: 0]")
@click.option(
    "--fault",
    "faults",
    type=FAULT,
    multiple=True,
    metavar="NAME@SECONDS[:SIZE[:RAMP]]",
    help="A fault from that time, of that size (0.1 is 10%), growing over RAMP seconds. "
    f"pemfc: {', '.join(pemfc.FAULTS)}. sofc: {sofc.CARBON}, {sofc.RUPTURE}.",
)
@click.option(
    "--stop",
    "stops",
    type=STOP,
    multiple=True,
    metavar="SECONDS:DURATION",
    help="A planned stop and restart.",
)
@click.option("--unit-seed", type=click.IntRange(0), help="Another unit: ±2% plant, ±0.5% sensors.")
@click.option("--noise", type=AMOUNT, help="Sensor noise, as a share of full scale.  [default: 0.0025]")
@click.option("--scale", type=POSITIVE, help="The plant's size; 2 is twice as large.  [default: 1]")
@click.option("--start", type=MOMENT, help="The first sample's time.  [default: now; with --out, 0]")
@click.option(
    "--load",
    type=LOAD,
    metavar="random|standard|A|A:A",
    help="pemfc: random within 100:300 A, Pukrushpan's steps, a constant, or random within a range.",
)
@click.option("--variance", type=AMOUNT, help="pemfc: noise of this variance in A, V, rad/s and Pa instead.")
@click.option("--drift", type=click.Choice(["none", "constant", "gradual"]), help="pemfc: ambient and stack.")
@click.option(
    "--paper", is_flag=True, help="sofc: the paper's 630,000 s: start-up, healthy, carbon, rupture."
)
@click.option("--cold", is_flag=True, help="sofc: begin with a cold start-up.")
@click.option("--ratio", type=AMOUNT, help="sofc: hold this water-to-carbon ratio.")
@click.option("--exchanger", type=click.Choice(["exhaust_air", "fuel_air"]), help="sofc: the one to rupture.")
@publishing_options("sim")
@broker_options
def simulate(
    plant: str,
    broker: Broker,
    out: Path | None,
    unit: str,
    speed: float,
    patience: float,
    start: float | None,
    **settings: Any,
) -> None:
    """Publish a simulated plant's signals, or save them as a log."""
    if out and given_broker_options():
        raise InputError("--out saves a file and publishes nothing; leave out the broker's options, or --out")
    simulation = _simulation(plant, settings, SAVED_DURATION[plant] if out else math.inf)
    profile = load_profile(plant)
    duration = simulation.scenario.duration
    total = math.ceil(round(duration / profile.period, 6)) if duration < math.inf else None
    for fault in simulation.scenario.faults:
        if fault.onset >= duration:
            log.warning("Warning: the run ends at %g s, before %s begins", duration, fault.name)

    if out:
        if total is None or total > LARGEST_FILE:
            raise InputError(f"{out}: the limit is {LARGEST_FILE:,} samples; give a shorter --duration")
        from simulator_bridge.log_file import (
            write_log,
        )  # pyarrow is slow to import, and publishing needs none

        write_log(out, profile, _from(start or 0.0, simulation.runs(SAVED_PIECE)), total)
        log.info("Saved %s simulated samples in %s", f"{total:,}", out)
        return

    commands = SofcCommands(simulation) if isinstance(simulation, sofc.Simulation) else None
    pieces = _from(start, simulation.runs(samples_a_tick(profile, speed)))
    feed = Feed(
        profile=profile,
        unit=unit,
        source="simulated",
        blocks=((piece.times, piece.values) for piece in pieces),
        total=total,
        obey=commands.obey if commands else None,
    )
    run_until_stopped(Publisher(broker, feed, speed=speed, needs_agent=False, patience=patience).run())
    if commands:
        commands.report("The run has ended")


def _simulation(plant: str, settings: dict[str, Any], duration: float) -> pemfc.Simulation | sofc.Simulation:
    source = click.get_current_context().get_parameter_source
    given = {name: value for name, value in settings.items() if source(name) is not ParameterSource.DEFAULT}
    seed = given.pop("seed", settings["seed"])
    for other, names in OWN_OPTIONS.items():
        if other != plant and (foreign := [name for name in names if name in given]):
            raise InputError(f"--{foreign[0]} is an option of {other}, not of {plant}; leave it out")

    if plant == "pemfc":
        if "noise" in given and "variance" in given:
            raise InputError("--noise and --variance both set the sensors' noise; give one of them")
        load = given.pop("load", {})
        return pemfc.Simulation(replace(pemfc.Scenario(seed, duration), **given, **load))
    if given.pop("cold", False):
        given["start"] = "cold"
    scenario = sofc.paper_scenario(seed) if given.pop("paper", False) else sofc.Scenario(seed, duration)
    given["faults"] = (*scenario.faults, *given.get("faults", ()))
    return sofc.Simulation(replace(scenario, **given))


def _from(start: float | None, pieces: Iterator[Run]) -> Iterator[Run]:
    """Shift the times to `start`, or to the moment at which the first piece is drawn."""
    start = time.time() if start is None else start
    for piece in pieces:
        yield replace(piece, times=(start + piece.times).round(3))
