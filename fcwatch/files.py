"""Writes a file so that a failure or a power cut leaves the old one whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fcwatch.errors import InputError


def refuse_overwrite(out: Path, *inputs: Path | str | None) -> None:
    """Refuse an output that is one of the command's own inputs, or that has no folder to go in."""
    if not out.parent.is_dir():
        raise InputError(f"{out}: the folder {out.parent} does not exist; create it first")
    if out.exists() and any(path and Path(path).exists() and out.samefile(path) for path in inputs):
        raise InputError(f"{out}: this is also an input of the command; give the output another name")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once the block ends without an error."""
    refuse_overwrite(path)
    if path.exists() and not path.is_file():  # a pipe or /dev/stdout can only be written to
        with path.open("wb") as stream:
            yield stream
        return
    target = path.resolve()
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
