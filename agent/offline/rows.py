"""The `--rows` file: a diagnosis for each row of a log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from agent.core.recording import Outcome
from fcwatch.arrays import Floats
from fcwatch.files import replacing


@contextmanager
def rows_file(path: Path | None) -> Iterator[Callable[[Floats, Outcome], None]]:
    """Yield a function that writes the next rows; with no path, it does nothing."""
    if path is None:
        yield lambda times, outcome: None
        return
    # A class's name is a topic level: it holds no separator, and cannot start as a formula does.
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    names = ["time", "diagnosis", "confidence"]
    with replacing(path) as file:
        file.write(f"{','.join(names)}\n".encode())

        def write(times: Floats, outcome: Outcome) -> None:
            columns = [times.round(6), outcome.diagnoses, outcome.confidence.round(3)]
            pyarrow.csv.write_csv(pa.table(columns, names), file, options)

        yield write
