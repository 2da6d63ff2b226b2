"""Saves a simulated run as a CSV log: time, the signals and the true label."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from fcwatch.files import replacing
from fcwatch.profile import Profile
from fcwatch.progress import progress_bar
from simulator_bridge.scenario import Run


def write_log(path: Path, profile: Profile, pieces: Iterable[Run], total: int) -> None:
    names = ["time", *profile.signals, "label"]
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    with replacing(path) as file, progress_bar("Simulating", total, "samples") as bar:
        file.write(f"{','.join(names)}\n".encode())
        for piece in pieces:
            pyarrow.csv.write_csv(
                pa.table([piece.times, *piece.values.T, piece.labels], names), file, options
            )
            bar.update(len(piece.times))
