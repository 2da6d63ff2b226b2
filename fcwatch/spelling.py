"""The nearest match to a name that was not found."""

import difflib
from collections.abc import Iterable


def nearest(name: str, known: Iterable[str]) -> str | None:
    folded = {other.casefold(): other for other in known}
    matches = difflib.get_close_matches(name.casefold()[:200], folded, n=1)
    return folded[matches[0]] if matches else None


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of an error message, or nothing.

    >>> suggestion("windwo", ["hop", "window"])
    "; did you mean 'window'?"
    """
    match = nearest(name, known)
    return "" if match is None else f"; did you mean {match!r}?"
