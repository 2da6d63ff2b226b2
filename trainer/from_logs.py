"""Trains on a user's logs: a classifier where they show faults, and otherwise the healthy-only model."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from fcwatch.errors import InputError
from fcwatch.model import CARD_KEY, Model, parse_model, with_metadata
from fcwatch.profile import HEALTHY, Method, Profile
from fcwatch.profile_file import MAX_CLASSES
from trainer.cases import Case, Split, labels_in
from trainer.grafting import grafts
from trainer.labelled import unlabelled
from trainer.splitting import classes_in, split_healthy, split_runs, taught
from trainer.training import Trained, train_model

log = logging.getLogger(__name__)

_NAMED = 3  # logs
_EVERY = 10  # rows, where a sample will do
_MOST_OUTSIDE = 0.1


@dataclass(frozen=True)
class Tested:
    """A new model, and the runs that its scores come from."""

    trained: Trained
    runs: list[Case]
    held_out: str
    """Those runs, in words."""


def train_on_logs(profile: Profile, cases: list[Case], method: Method | None, raw: bool, seed: int) -> Tested:
    bare = [case for case in cases if not labels_in(case)]
    classes = {name for case in cases for name in classes_in(case)}
    if bare and classes - {HEALTHY}:  # beside logs with faults, one without labels may well hold a fault too
        raise unlabelled(bare[0], profile)
    if bare:
        classes.add(HEALTHY)
        cases = [replace(c, labels=np.full(len(c.times), HEALTHY)) if c in bare else c for c in cases]
    names = ", ".join(Path(case.name).name for case in cases[:_NAMED])
    names += f" and {len(cases) - _NAMED} more" if cases[_NAMED:] else ""
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"{names}: {len(classes):,} different labels, and a model has at most {MAX_CLASSES} classes; "
            f"check that {profile.log.label!r} is the column of states"
        )
    if HEALTHY not in classes:
        raise InputError(
            f"{names}: no row is labelled {HEALTHY}, only {', '.join(sorted(classes)) or 'other states'}; "
            "label the healthy stretches too, or name their label under log.classes in the profile"
        )
    if classes == {HEALTHY}:
        if method or raw:
            raise InputError(
                f"{names}: no fault is labelled, so there is no classifier for --method or --raw to shape; "
                "give --labels, or leave that option out for a model that only finds anomalies"
            )
        return _healthy_only(profile, cases, names, seed)
    split, held_out = split_runs(profile, cases, seed)
    if not raw:
        split = replace(split, training=split.training + grafts(profile, split.training, seed))
    trained = train_model(profile, split, origin="logs", trained_on=names, method=method, raw=raw, seed=seed)
    _warn_of_unknown_loads(trained.model, cases)
    return Tested(trained, split.test, held_out)


def _warn_of_unknown_loads(model: Model, cases: list[Case]) -> None:
    """A fault is named only at inputs that the healthy rows cover, which a short log may well not."""
    extractor, names = model.network.extractor, list(model.profile.signals)
    inputs = np.concatenate([case.values[::_EVERY, extractor.inputs] for case in cases])
    labels = np.concatenate([case.labels[::_EVERY] for case in cases])
    outside = extractor.baseline.outside(extractor.baseline.variables(inputs[None], extractor.new_memory()))[
        0
    ]
    for fault in model.card.classes:
        own = outside[labels == fault]
        if (
            fault not in model.profile.states
            and own.size
            and (share := own.any(axis=1).mean()) > _MOST_OUTSIDE
        ):
            log.warning(
                "%.0f%% of the %s rows lie at inputs (such as %s) that the healthy rows do not cover. "
                "The model can only say anomaly there; add healthy data over the whole range of load.",
                100 * share,
                fault,
                names[extractor.inputs[own.sum(axis=0).argmax()]],
            )


def _healthy_only(profile: Profile, cases: list[Case], names: str, seed: int) -> Tested:
    """Every healthy row goes into the model. The scores are those of a trial fit without the last rows."""

    def fit(split: Split) -> Trained:
        return train_model(profile, split, origin="logs", trained_on=names, seed=seed)

    final, split = fit(Split([taught(case) for case in cases], [], [])), split_healthy(cases)
    log.info("No fault class is labelled, so this model knows health and raises anomaly for anything else.")
    try:
        trial = fit(split)
    except InputError:
        log.warning("There is too little data to hold some out, so the model has no scores.")
        return Tested(final, [], "")
    content = with_metadata(
        final.content, CARD_KEY, msgspec.structs.replace(final.model.card, scores=trial.model.card.scores)
    )
    trained = Trained(content, parse_model(content, "the new model"), trial.scores, None)
    return Tested(trained, split.test, "the last fifth of each log, in a trial; the model then learnt it too")
