"""From runs to a model file: recipe, classifier, novelty, holds, and scores on runs that none of them saw."""

from dataclasses import dataclass
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from fcwatch.arrays import Floats, Labels
from fcwatch.errors import InputError
from fcwatch.features.extractor import Extractor
from fcwatch.inference import open_session
from fcwatch.model import CARD_KEY, Card, Model, Network, Probes, parse_model, with_metadata
from fcwatch.profile import ANOMALY, HEALTHY, SHUT_DOWN, STOPPED, Method, Profile
from fcwatch.progress import progress_bar
from trainer.cases import Case, Split
from trainer.course import Course
from trainer.evaluation import Scorer, Scores
from trainer.healthy_only import RELEASE, anomaly_settings, healthy_only_graph
from trainer.methods import Details, fit_method
from trainer.methods.export import export
from trainer.novelty import add_novelty, fit_envelopes
from trainer.recipe import draft_recipe, fit_recipe
from trainer.tuning import Judged, rule_settings, tune

_MOST_ROWS = 6000  # of a fault; a state gets three times as many, as false alarms hide in its tails
_ONSET_WEIGHT = 4  # how much likelier a row soon after an onset or a gap is to be taken
_NEAR_MISS_WEIGHT = 30  # and a healthy row that looks faulty
_VISIBLE = 4.0  # standard deviations
_PROBES = 8
_SCORED_AT_ONCE = 512  # windows; the kernel takes a number for each of them and each support vector
_SUPPORT_VECTORS = 2500


@dataclass(frozen=True)
class Trained:
    content: bytes
    model: Model
    scores: Scores | None
    details: Details | None


def train_model(
    profile: Profile,
    split: Split,
    *,
    origin: Literal["simulator", "logs"],
    trained_on: str,
    method: Method | None = None,
    raw: bool = False,
    seed: int = 0,
) -> Trained:
    named = {str(label) for case in split.training for label in _labels_of(case)} - {"", STOPPED}
    kind: Any = "healthy-only" if named == {HEALTHY} else "raw" if raw else "residual"
    with progress_bar("Training", 5, "steps") as bar:
        draft = draft_recipe(profile, split.training, kind)
        course = Course(Extractor(profile, draft))
        recipe = fit_recipe(profile, draft, course, split)
        extractor = Extractor(profile, recipe)
        rows, labels, groups = _teaching_rows(extractor, course, split.training, seed)
        bar.update()
        taught = labels != ""
        details = None
        classes: tuple[str, ...]
        if kind == "healthy-only":
            graph, classes = healthy_only_graph(rows.shape[1]), (HEALTHY,)
        else:
            fitted = fit_method(
                method or profile.method,
                rows[taught, extractor.classified],
                labels[taught],
                groups[taught] if len(split.training) > 2 else None,
                seed=seed,
                scale="per-column" if raw else "common",
                support_budget=_SUPPORT_VECTORS,
            )
            details, classes = fitted.details, tuple(map(str, fitted.pipeline.classes_))
            graph = export(fitted.pipeline, rows[:, extractor.classified])
            if (
                not taught.all()
            ):  # a fault on its way in is no novelty, but never stretches a shutdown's class
                guesses = fitted.pipeline.predict(rows[~taught, extractor.classified])
                labels[~taught] = [
                    name if profile.rule(name).action.type != SHUT_DOWN else "" for name in guesses
                ]
            envelopes = fit_envelopes(rows[:, extractor.described], labels, classes, seed)
            columns = np.arange(rows.shape[1])
            add_novelty(graph, envelopes, columns[extractor.classified], columns[extractor.described])
        bar.update(2)

        content = graph.SerializeToString()
        session = open_session(content)
        probes = rows[:: 1 + len(rows) // _PROBES].astype(np.float32)
        outputs = session.run(["probabilities", "novelty"], {"features": probes})
        card = Card(
            profile=profile,
            classes=classes,
            method=details.method if details else kind,
            origin=origin,
            trained_on=trained_on,
            recipe=recipe,
            settings={},
            unit_precision=_unit_precision(extractor, course, split.training + split.validation),
            probes=Probes(probes.tolist(), outputs[0].tolist(), outputs[1].tolist()),
        )
        card = _with_settings(Network(card, session), course, split.validation)
        bar.update()

        scores = _score(Network(card, session), course, split.test)
        if scores:
            card = replace(card, scores=msgspec.to_builtins(replace(scores, faults=[], false_alarms=[])))
        content = with_metadata(content, CARD_KEY, card)
        return Trained(content, parse_model(content, "the new model"), scores, details)


def _labels_of(case: Case) -> Labels:
    return np.compress(np.append(True, case.labels[1:] != case.labels[:-1]), case.labels)


def _teaching_rows(
    extractor: Extractor, course: Course, cases: list[Case], seed: int
) -> tuple[Floats, Labels, Floats]:
    """A bounded sample of each class's windows: the features, the label (empty if faint), and the run."""
    parts = []
    for case, part, memory in course.walk(extractor, cases):
        features = extractor.features(part.blocks, memory)
        early = (part.age < 4 * extractor.profile.window_hops) | (part.blocks.trust[0] < 0.4)
        shows, telling = part.clear, np.where(early, _ONSET_WEIGHT, 1)
        if features.strength is not None:  # a fault that is lost in the noise would blur the border
            healthy, strength = part.labels == HEALTHY, features.strength[0]
            shows = np.where(healthy, shows, part.certain & (strength > _VISIBLE))
            telling[healthy & (strength > _VISIBLE - 0.5) & (part.age > extractor.windows.history)] = (
                _NEAR_MISS_WEIGHT
            )
        good = features.ready[0] & (shows | ~part.certain) & ~np.isin(part.labels, ["", STOPPED])
        named = np.where(part.certain, part.labels, "")
        parts.append(
            (features.rows[0, good], named[good], np.full(good.sum(), cases.index(case)), telling[good])
        )
    rows, labels, runs, weights = (np.concatenate(column) for column in zip(*parts, strict=True))
    missing = {str(label) for case in cases for label in _labels_of(case)} - {"", STOPPED, *labels}
    if missing:
        raise InputError(
            f"no whole window of a running plant is labelled {', '.join(sorted(missing))}; "
            "label a longer stretch, or shorten the profile's window"
        )
    priority = np.random.default_rng(seed).exponential(size=len(rows)) / weights
    keep = np.zeros(len(rows), dtype=np.bool_)
    for name in np.unique(labels):
        own = np.flatnonzero(labels == name)
        keep[own[priority[own].argsort()[: _MOST_ROWS * (3 if name == HEALTHY else 1)]]] = True
    return rows[keep], labels[keep], runs[keep]


def _with_settings(network: Network, course: Course, cases: list[Case]) -> Card:
    card, profile = network.card, network.card.profile
    if card.recipe.kind == "healthy-only":
        return replace(
            card, settings={ANOMALY: anomaly_settings(profile)} | rule_settings(profile), release=RELEASE
        )
    stretches = []
    for _, part, memory in course.walk(network.extractor, cases):
        features = network.extractor.features(part.blocks, memory)
        ready = features.ready[0]
        pieces = np.array_split(np.nan_to_num(features.rows[0]), 1 + len(ready) // _SCORED_AT_ONCE)
        probabilities, novelty = map(np.concatenate, zip(*map(network.score, pieces), strict=True))
        index, best = np.arange(len(ready)), probabilities.argmax(axis=1)
        known = np.isin(part.labels, card.classes)
        stretches.append(
            Judged(
                labels=part.labels,
                teaching=ready & part.certain & known,
                quiet=np.isin(part.labels, profile.states),
                best=np.where(ready, np.array(card.classes)[best], ""),
                chance=probabilities[index, best],
                novelty=novelty[index, best],
            )
        )
    settings, strictness = tune(profile, card.classes, stretches)
    return replace(card, settings=settings, strictness=strictness)


def _score(network: Network, course: Course, cases: list[Case]) -> Scores | None:
    scorer = Scorer(network.card.profile)
    for case in cases:
        calibration = course.calibration(network.extractor, case.healthy_run)[0] if case.healthy_run else None
        model = Model(network, calibration, "")
        scorer.add(case.name, model, case.times, case.values, case.labels)
    return scorer.scores() if cases else None


def _unit_precision(extractor: Extractor, course: Course, cases: list[Case]) -> list[list[float]] | None:
    runs = dict.fromkeys(case.healthy_run for case in cases if case.healthy_run)
    offsets = np.array([course.calibration(extractor, run)[1] for run in runs])
    if not len(offsets) or len(offsets) < 2 * offsets.shape[1]:
        return None
    moment = offsets.T @ offsets / len(offsets)
    precision: list[list[float]] = np.linalg.inv(moment + 0.01 * np.diag(moment.diagonal())).tolist()
    return precision
