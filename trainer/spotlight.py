"""Finds the few directions in which a fault that calls for a shutdown stands out, and nothing else does.

A ruptured exchanger parts two thermocouples that otherwise agree to a kelvin, even while a start-up puts
both of them 50 K from the baseline. A kernel over all the residuals would hardly notice.
"""

import numpy as np

from fcwatch.arrays import Floats
from fcwatch.features.extractor import Extractor
from fcwatch.features.pieces import all_features
from fcwatch.features.recipe import Spotlight
from fcwatch.features.spotlight import suspects
from fcwatch.profile import SHUT_DOWN, STOPPED
from trainer.cases import Case
from trainer.course import Course

_ONSET = 6  # windows from a fault's beginning, before it has spread to the rest of the plant
_LEAST_SHARE = 0.1  # of the fault's energy, for a direction to be kept
_MARGIN = 1.6  # times the highest score without the fault, in all but one run in a hundred
_LEAST_ONSETS = 0.01  # the share of their windows that one sensor must lead, to be a first sign
_LEAST_KEPT = 0.65  # of the score, once the others stand in for a sensor; below it, that sensor is a key


def fit_spotlight(extractor: Extractor, course: Course, cases: list[Case]) -> Spotlight | None:
    profile = extractor.profile
    grave = [name for name in profile.alarms if profile.rule(name).action.type == SHUT_DOWN]
    if not grave:
        return None
    without, onsets = [], []
    for _, part, memory in course.walk(extractor, cases):
        features = all_features(extractor, part.blocks, memory)
        good, struck = features.ready[0] & part.sound, np.isin(part.labels, grave)
        means = features.means[0][:, [0, -1]].astype(np.float32)
        without.append(means[good & ~np.logical_or.accumulate(struck) & (part.labels != STOPPED)])
        onsets.append(means[good & struck & (part.age < _ONSET * profile.window_hops)])
    faulty = np.concatenate(onsets)
    if not len(faulty):
        return None
    level, change = (_directions([run[:, window] for run in without], faulty[:, window]) for window in (0, 1))
    scores, keys = np.linalg.norm(faulty[:, 0] @ level, axis=1), []
    for output, known in enumerate(~np.eye(len(level), dtype=np.bool_)):
        guessed = faulty[:, 0].astype(float)
        extractor.baseline.stand_in(guessed, np.broadcast_to(known, guessed.shape))
        if np.quantile(np.linalg.norm(guessed @ level, axis=1) / scores, 0.1) < _LEAST_KEPT:
            keys.append(output)
    change *= profile.reference is not None
    signs = _first_signs(faulty[:, 0].astype(float), np.array(extractor.recipe.whitening[0]), level)
    return Spotlight(level.tolist(), change.tolist(), extractor.outputs[keys].tolist(), signs)


def _first_signs(onsets: Floats, whitening: Floats, level: Floats) -> list[int]:
    suspect = suspects(onsets, whitening)
    alone = np.linalg.norm(suspect.others @ level, axis=1) <= 1
    alone &= np.linalg.norm(onsets @ level, axis=1) > 1
    votes = np.bincount(suspect.outputs[alone], np.sign(suspect.errors[alone]), len(level))
    signs: list[int] = (np.sign(votes) * (np.abs(votes) > _LEAST_ONSETS * len(onsets))).astype(int).tolist()
    return signs


def _directions(runs: list[Floats], faulty: Floats) -> Floats:
    """[output, direction]: the faulty rows' principal axes once the runs are white (Fukunaga and Koontz)."""
    moment = sum(run.T.astype(float) @ run for run in runs) / sum(map(len, runs))
    whitening = np.linalg.cholesky(np.linalg.inv(moment))
    white = faulty @ whitening
    white /= np.linalg.norm(white, axis=1, keepdims=True) + 1e-9
    shares, axes = np.linalg.eigh(white.T @ white / len(white))
    directions = whitening @ axes[:, shares >= min(_LEAST_SHARE, shares[-1])]
    peaks = [np.linalg.norm(run @ directions, axis=1).max() for run in runs if len(run)]
    return np.asarray(directions / (_MARGIN * np.quantile(peaks, 0.99)))
