"""Scores the shipped models:
`python -m benchmarks.accuracy --seed N [pemfc] [sofc] [left-out] [measured]`."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import sys
from functools import cache
from pathlib import Path

import click

import simulator_bridge.pemfc
import simulator_bridge.sofc
from benchmarks.accuracy import measured, pemfc, robustness, sofc
from benchmarks.accuracy.common import Fleet, Row
from fcwatch.model import load_model
from trainer.curriculum.pemfc import pemfc_runs
from trainer.curriculum.sofc import sofc_runs
from trainer.training import train_model

PARTS = ("pemfc", "sofc", "left-out", "measured")
BOTH = (robustness.uncalibrated, robustness.stops, robustness.gaps, robustness.sensors)
# The simulator, its units, their seconds of calibration, the training runs, and the plant's own tests.
PLANTS = {
    "pemfc": (
        simulator_bridge.pemfc,
        30,
        300,
        pemfc_runs,
        (pemfc.sudden, pemfc.sizes, pemfc.severe, pemfc.slow, pemfc.drift),
    ),
    "sofc": (
        simulator_bridge.sofc,
        20,
        7200,
        sofc_runs,
        (sofc.faults, sofc.quiet, sofc.hard_ruptures, sofc.wrong_meters),
    ),
}


def rows(parts, seed):
    @cache
    def fleet(name):
        plant, units, seconds, _, _ = PLANTS[name]
        return Fleet(plant, load_model(name), seed, units, seconds)

    for name, (_, units, _, curriculum, tests) in PLANTS.items():
        if name in parts:
            yield Row(
                f"{name.upper()}, calibration",
                "healthy logs refused",
                fleet(name).refused,
                note=f"for {units} units",
            )
            for test in (*tests, *BOTH):
                yield from test(fleet(name))
        if "left-out" in parts:
            profile = fleet(name).model.profile
            yield from robustness.left_out(
                fleet(name),
                curriculum(0),
                lambda split, profile=profile: (
                    train_model(profile, split, origin="simulator", trained_on="").model
                ),
            )
    if "measured" in parts:
        if data := os.environ.get("FCWATCH_DATA"):
            yield from measured.skab(Path(data))
            yield from measured.phm(Path(data))
        else:
            click.echo("The measured rows are skipped: FCWATCH_DATA is not set.", err=True)


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--seed", default=0, help="Draws the simulated units, loads and faults.")
def main(parts, seed):
    """Print each figure beside its target; exit 1 if one falls short. PEMFC and SOFC rows are simulated."""
    click.echo("| Test | Figure | Value | Target | Note |\n|---|---|---|---|---|")
    short = 0
    for row in rows(parts or PARTS, seed):
        target = (
            f"≥ {row.least:g}" if row.least is not None else f"≤ {row.most:g}" if row.most is not None else ""
        )
        target += "" if row.met else " SHORT"
        click.echo(f"| {row.test} | {row.figure} | {row.value:.4g} | {target} | {row.note} |")
        short += not row.met
    sys.exit(bool(short))


main()
