"""From runs to a model file: recipe, classifier, novelty, holds, and scores on runs that none of them saw."""

from dataclasses import dataclass
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from agent.core.opinion import form_opinion
from fcwatch.features.extractor import Extractor
from fcwatch.features.pieces import all_features
from fcwatch.features.recipe import Recipe
from fcwatch.inference import open_session
from fcwatch.model import CARD_KEY, Card, Model, Network, Probes, parse_model, with_metadata
from fcwatch.profile import ANOMALY, HEALTHY, SHUT_DOWN, STOPPED, Method, Profile
from fcwatch.progress import progress_bar
from trainer.cases import Case, Split, labels_in
from trainer.course import Course
from trainer.evaluation import Scorer, Scores
from trainer.healthy_only import RELEASE, anomaly_settings, healthy_only_graph
from trainer.methods import Details, fit_method
from trainer.methods.export import export
from trainer.novelty import add_novelty, fit_envelopes
from trainer.recipe import draft_recipe, fit_recipe
from trainer.teaching import choose_lessons
from trainer.tuning import Judged, rule_settings, tune

_PROBES = 8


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
    named = {label for case in split.training for label in labels_in(case)} - {STOPPED}
    kind: Any = "healthy-only" if named == {HEALTHY} else "raw" if raw else "residual"
    with progress_bar("Training", 5, "steps") as bar:
        draft = draft_recipe(profile, split.training, kind)
        course = Course(Extractor(profile, draft))
        recipe = fit_recipe(profile, draft, course, split)
        extractor = Extractor(profile, recipe)
        lessons = choose_lessons(extractor, course, split.training, seed)
        rows, labels, groups = lessons.rows, lessons.labels, lessons.runs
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
                **_fit_settings(recipe),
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


def _fit_settings(recipe: Recipe) -> dict[str, Any]:
    if recipe.signatures:
        # Their scores set the border with healthy, and the SVM need only name the fault. A narrow kernel
        # would do as well in cross-validation, but be slow to grow sure between two faults that look alike.
        return {"support_budget": 900, "largest_gamma": 0.3}
    if recipe.spotlight:
        # Its features hold most of the variance, but without a key sensor a fault shows only in the rest.
        return {"support_budget": 3200, "variance_cut": 0.999}
    return {"support_budget": 2500, "scale": "per-column" if recipe.kind == "raw" else "common"}


def _with_settings(network: Network, course: Course, cases: list[Case]) -> Card:
    card, profile = network.card, network.card.profile
    if card.recipe.kind == "healthy-only":
        return replace(
            card, settings={ANOMALY: anomaly_settings(profile)} | rule_settings(profile), release=RELEASE
        )
    is_state, stretches = np.isin(card.classes, profile.states), []
    for _, part, memory in course.walk(network.extractor, cases):
        features = all_features(network.extractor, part.blocks, memory)
        ready, opinion = features.ready[0], form_opinion(network, part.blocks, features, is_state)
        if ready.any():
            labels = part.labels[ready]
            stretches.append(
                Judged(
                    labels=labels,
                    teaching=part.certain[ready] & np.isin(labels, card.classes),
                    quiet=np.isin(labels, profile.states),
                    best=np.array(card.classes)[opinion.best],
                    opinion=opinion,
                )
            )
    return tune(card, stretches)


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
