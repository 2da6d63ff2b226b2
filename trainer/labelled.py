"""Reads a command's logs, each with its labels."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click
import numpy as np

from agent.offline.tally import period_problem, usual_step
from fcwatch.errors import InputError
from fcwatch.logs.options import LogOptions
from fcwatch.logs.reader import read_whole
from fcwatch.profile import Profile
from fcwatch.text import harmless
from trainer.cases import Case

FILE = click.Path(dir_okay=False, path_type=Path)

labels_option = click.option(
    "--labels",
    multiple=True,
    type=FILE,
    metavar="FILE",
    help="A start,end,label file: one for all the logs, or one for each, in their order.",
)


def read_cases(
    logs: Sequence[Path], labels: Sequence[Path], profile: Profile, options: LogOptions
) -> Iterator[Case]:
    """One log at a time. Every row of a log without labels has an empty one."""
    if len(labels) not in (0, 1, len(logs)):
        raise InputError(
            f"{len(labels)} labels files for {len(logs)} logs; give --labels once, or once for each log"
        )
    seen = set()
    for index, path in enumerate(logs):
        if path.resolve() in seen:
            raise InputError(f"{path}: given twice, which would flatter the scores; give it once")
        seen.add(path.resolve())
        spans = labels[index % len(labels)] if labels else None
        whole = read_whole(path, profile, labels=spans, options=options, progress="Reading")
        if problem := period_problem(profile, usual_step(whole.times)):
            raise InputError(f"{path}: {problem}")
        named = np.full(len(whole.times), "") if whole.labels is None else whole.labels
        yield Case(harmless(str(path)), whole.times, whole.values, named)


def unlabelled(case: Case, profile: Profile) -> InputError:
    return InputError(
        f"{case.name}: no labels: it has no filled column {profile.log.label!r}; "
        "add one, or give --labels with a start,end,label file"
    )
