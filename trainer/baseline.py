"""Fits the healthy baseline, and chooses how firmly a calibration is held to a constant offset."""

import math
from itertools import combinations_with_replacement

import numpy as np
from msgspec.structs import replace

from fcwatch.arrays import Floats
from fcwatch.errors import InputError
from fcwatch.features.algebra import ridge
from fcwatch.features.baseline import Baseline
from fcwatch.features.extractor import Extractor
from fcwatch.features.recipe import BaselineFit, Recipe
from fcwatch.profile import HEALTHY, Profile
from trainer.cases import Case
from trainer.course import Course, Passage

# Degree and knots, from the plainest baseline up. Knots follow a bend, as where a compressor's map ends.
_SHAPES: list[tuple[int, list[float]]] = [
    (0, []),
    (1, []),
    (2, []),
    (3, []),
    (3, [k / 7 for k in range(-6, 7)]),
]
_MOST_TERMS = 500
_OTHER_STATES = 0.2  # the weight of their rows beside healthy ones, which must be predicted best
_RIDGES = (1e-3, 3e-2, 1.0)
_MOST_BLOCKS = 60_000
_SCATTER_BLOCKS = 50


def _terms(inputs: int, variables: int, degree: int) -> tuple[list[tuple[int, int, int]], int]:
    """A full polynomial's terms, led by those that a calibration adjusts, and how many those are."""
    leading = [(0, 0, 0), *((index + 1, 0, 0) for index in range(variables if degree else 0))]
    leading += [(index + 1, index + 1, 0) for index in range(inputs if degree > 1 else 0)]
    products = combinations_with_replacement(range(variables, -1, -1), degree)
    padded = ((*product, 0, 0, 0) for product in products)
    return leading + [term for a, b, c, *_ in padded if (term := (a, b, c)) not in leading], len(leading)


def fit_baseline(profile: Profile, recipe: Recipe, parts: list[Passage], *, logged: bool) -> BaselineFit:
    """The polynomial whose degree predicts best the blocks that it was not fitted on.

    `logged` runs are few and long: against the ridge, the blocks within the slowest lag count as one.
    """
    outputs = Extractor(profile, recipe).outputs
    variables, readings, weights = [], [], []
    for part in parts:
        blocks = part.blocks
        good = np.isin(part.labels, profile.states) & part.sound
        variables.append(blocks.variables[0, good])
        weights.append(np.where(part.labels[good] == HEALTHY, 1, _OTHER_STATES)[:, None])
        readings.append(blocks.readings[0, good][:, outputs])
    step = 1 + sum(map(len, variables)) // _MOST_BLOCKS
    known, weight = np.concatenate(variables)[::step], np.concatenate(weights)[::step]
    wanted = np.concatenate(readings)[::step] * weight
    if not len(known):
        raise InputError("no healthy stretch has every signal working; check the profile's period and ranges")
    inputs, held_out = len(recipe.baseline.low), np.arange(len(known)) * 8 // len(known) % 4 == 3
    best, least = recipe.baseline, np.inf
    alike = max(1, profile.hops(max(profile.lags, default=0)) / step) if logged else 1
    for degree, knots in _SHAPES if inputs else _SHAPES[:1]:
        size = math.comb(known.shape[1] + degree, degree) + known.shape[1] * len(knots)
        if degree > 1 and size > min(_MOST_TERMS, len(known) / 20):
            continue
        terms, calibrated = _terms(inputs, known.shape[1], degree)
        fit = replace(recipe.baseline, terms=terms, calibrated_terms=calibrated, knots=knots)
        design = Baseline(profile, fit).terms(known) * weight
        misses = wanted[held_out] - design[held_out] @ _ridge(design[~held_out], wanted[~held_out], alike)
        error = np.log((misses**2).sum(axis=0) + 1e-30).mean()
        if error < least - 0.02:  # a higher degree must earn its keep
            best, least = replace(fit, coefficients=_ridge(design, wanted, alike).tolist()), error
    return best


def _ridge(design: Floats, wanted: Floats, alike: float) -> Floats:
    return ridge(design.T @ design, design.T @ wanted, 1e-2 * alike, free_offset=True)


def choose_calibration_ridge(profile: Profile, recipe: Recipe, course: Course, cases: list[Case]) -> Recipe:
    """The ridge that least scatters calibrated units' healthy residuals, on runs that it did not fit."""

    def scatter(option: Recipe) -> float:
        extractor, means = Extractor(profile, option), []
        for _, part, memory in course.walk(extractor, cases):
            rows = extractor.residuals(part.blocks, memory)[2][0, part.healthy]
            whole = len(rows) // _SCATTER_BLOCKS * _SCATTER_BLOCKS
            means.append(rows[:whole].reshape(-1, _SCATTER_BLOCKS, rows.shape[1]).mean(axis=1))
        return float(np.linalg.slogdet(np.cov(np.concatenate(means).T))[1])

    baselines = (replace(recipe.baseline, calibration_ridge=firmness) for firmness in _RIDGES)
    return min((replace(recipe, baseline=baseline) for baseline in baselines), key=scatter)
