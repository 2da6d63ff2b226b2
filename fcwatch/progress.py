"""Progress bars: on stderr, only in a terminal, and gone when the job ends."""

from typing import NoReturn

from tqdm import tqdm


def progress_bar(description: str, total: float | None, unit: str) -> "tqdm[NoReturn]":
    return tqdm(desc=description, total=total, unit=f" {unit}", disable=None, leave=False, dynamic_ncols=True)
