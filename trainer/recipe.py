"""Learns the feature recipe: sensor limits, the healthy baseline, and each window's whitening."""

import math
from itertools import combinations_with_replacement

import numpy as np
from msgspec.structs import replace

from fcwatch.arrays import Floats
from fcwatch.errors import InputError
from fcwatch.features.extractor import Extractor
from fcwatch.features.learning import running_stretches, sensor_limits
from fcwatch.features.recipe import BaselineFit, Kind, Recipe
from fcwatch.features.windows import Windows
from fcwatch.profile import HEALTHY, Profile
from trainer.cases import Case, Passage, Studies, calibrate_units, passages
from trainer.healthy_only import allowances
from trainer.signatures import fit_signatures

# Degree and knots, from the plainest baseline up. Knots follow a bend, as where a compressor's map ends.
_SHAPES: list[tuple[int, list[float]]] = [
    (0, []),
    (1, []),
    (2, []),
    (3, []),
    (3, [k / 7 for k in range(-6, 7)]),
]
_MOST_TERMS = 400
_MOST_BLOCKS = 60_000
_LEAST_WINDOWS = 10


def fit_recipe(profile: Profile, cases: list[Case], kind: Kind, studies: Studies | None) -> Recipe:
    recipe = _blank_recipe(profile, cases, kind)
    extractor = Extractor(profile, recipe)
    nominal = studies.healthy if studies else [case for case in cases if case.healthy_run is None]
    own = [part for case in nominal for part in passages(extractor, case)]
    recipe = replace(recipe, baseline=_fit_baseline(profile, recipe, own))

    extractor = Extractor(profile, recipe)
    calibrations, _ = calibrate_units(extractor, cases)
    single, well, windowed = [], [], []
    for case in cases:
        for part in passages(extractor, case, calibrations[case.healthy_run]):
            residuals = extractor.residuals(part.blocks, part.memory)[2]
            means, coverage = extractor.windows.means(
                *extractor.windows.sums(residuals, part.blocks.weights, part.memory)
            )
            good = (part.blocks.weights[0] > 0) & part.blocks.usable[0].all(axis=1)
            healthy = (part.labels == HEALTHY) & part.clear
            single.append(residuals[0, good])
            well.append(residuals[0, good & healthy])
            full = (coverage[0] > 0.6) & (healthy & (part.age >= extractor.windows.history))[:, None]
            windowed.append(np.where(full[..., None], means[0], np.nan))
    windows = [rows[~np.isnan(rows[:, 0])] for rows in np.concatenate(windowed).swapaxes(0, 1)]
    if min(map(len, windows)) < _LEAST_WINDOWS * profile.window_hops:
        needed = (extractor.windows.history + _LEAST_WINDOWS * profile.window_hops) * profile.hop_seconds
        raise InputError(
            f"{cases[0].name}: too little healthy running data to train on; give at least {2 * needed:g} s "
            f"of it, sampled every {profile.period:g} s as the profile's period says"
        )
    level = np.nanmedian(np.abs(np.concatenate([case.values for case in cases])), axis=0)[extractor.outputs]
    floor = 1e-4 * level + 1e-12  # a signal that never moved in training still has some resolution
    spreads = [np.maximum(rows.std(axis=0), floor) for rows in windows]
    if kind == "healthy-only":
        spreads = allowances(np.concatenate(well), spreads)
        whitening = [np.diag(1 / spread) for spread in spreads]
        covariance = np.eye(len(floor))
    else:
        whitening = [_whiten(rows, spread) for rows, spread in zip(windows, spreads, strict=True)]
        residuals = np.concatenate(single)
        covariance = residuals.T @ residuals / len(residuals) + np.diag(floor**2)
    return replace(
        recipe,
        baseline=replace(recipe.baseline, covariance=covariance.tolist()),
        whitening=[matrix.tolist() for matrix in whitening],
        spread=spreads[0].tolist(),
        signatures=fit_signatures(extractor, studies) if studies and kind == "residual" else None,
    )


def _blank_recipe(profile: Profile, cases: list[Case], kind: Kind) -> Recipe:
    """Sensor limits and input ranges, with a baseline of zero."""
    stretches = [
        stretch
        for case in cases
        for stretch in running_stretches(profile, case.values, np.isin(case.labels, profile.states))
    ]
    if not stretches:
        raise InputError(f"{cases[0].name}: no row is labelled {HEALTHY} while the plant runs; label some")
    readings = np.concatenate(stretches)
    for name, column in zip(profile.signals, readings.T, strict=True):
        if np.isnan(column).all():
            raise InputError(
                f"{cases[0].name}: {name} has no valid healthy reading; take it out of the profile"
            )
    inputs = readings[:, [signal.input for signal in profile.signals.values()]]
    low, high = np.nanquantile(inputs, [1e-4, 1 - 1e-4], axis=0) if inputs.size else np.zeros((2, 0))
    outputs = readings.shape[1] - inputs.shape[1]
    identity = np.eye(outputs).tolist()
    baseline = BaselineFit(low.tolist(), high.tolist(), [(0, 0, 0)], [[0.0] * outputs], 1, identity)
    whitening = [identity] * Windows(profile).count
    return Recipe(kind, sensor_limits(profile, stretches), baseline, whitening, [1.0] * outputs)


def _terms(inputs: int, variables: int, degree: int) -> tuple[list[tuple[int, int, int]], int]:
    """A full polynomial's terms, led by those that a calibration adjusts, and how many those are."""
    leading = [(0, 0, 0), *((index + 1, 0, 0) for index in range(variables if degree else 0))]
    leading += [(index + 1, index + 1, 0) for index in range(inputs if degree > 1 else 0)]
    products = combinations_with_replacement(range(variables, -1, -1), degree)
    padded = ((*product, 0, 0, 0) for product in products)
    return leading + [term for a, b, c, *_ in padded if (term := (a, b, c)) not in leading], len(leading)


def _fit_baseline(profile: Profile, recipe: Recipe, parts: list[Passage]) -> BaselineFit:
    """The polynomial whose degree predicts best the blocks that it was not fitted on."""
    outputs = Extractor(profile, recipe).outputs
    variables, readings = [], []
    for part in parts:
        blocks = part.blocks
        good = np.isin(part.labels, profile.states) & part.clear & (blocks.weights[0] > 0)
        good &= blocks.usable[0].all(axis=1)
        variables.append(blocks.variables[0, good])
        readings.append(blocks.readings[0, good][:, outputs])
    step = 1 + sum(map(len, variables)) // _MOST_BLOCKS
    known, wanted = np.concatenate(variables)[::step], np.concatenate(readings)[::step]
    if not len(known):
        raise InputError("no healthy stretch has every signal working; check the profile's period and ranges")
    inputs, held_out = len(recipe.baseline.low), np.arange(len(known)) * 8 // len(known) % 4 == 3
    best, least = recipe.baseline, np.inf
    for degree, knots in _SHAPES if inputs else _SHAPES[:1]:
        size = math.comb(known.shape[1] + degree, degree) + known.shape[1] * len(knots)
        if degree > 1 and size > min(_MOST_TERMS, len(known) / 20):
            continue
        terms, calibrated = _terms(inputs, known.shape[1], degree)
        fit = replace(recipe.baseline, terms=terms, calibrated_terms=calibrated, knots=knots)
        design = Extractor(profile, replace(recipe, baseline=fit)).baseline.terms(known)
        misses = wanted[held_out] - design[held_out] @ _ridge(design[~held_out], wanted[~held_out])
        error = np.log((misses**2).sum(axis=0) + 1e-30).mean()
        if error < least - 0.02:  # a higher degree must earn its keep
            best, least = replace(fit, coefficients=_ridge(design, wanted).tolist()), error
    return best


def _ridge(design: Floats, wanted: Floats) -> Floats:
    penalty = np.diag([0.0] + [1e-2] * (design.shape[1] - 1))
    return np.linalg.solve(design.T @ design + penalty, design.T @ wanted)


def _whiten(rows: Floats, spread: Floats) -> Floats:
    """The symmetric inverse root of the rows' second moment, shrunk where the rows are few."""
    scaled = rows / spread
    shrinkage = rows.shape[1] / len(rows) / 10
    values, vectors = np.linalg.eigh(scaled.T @ scaled / len(rows) + shrinkage * np.eye(len(spread)))
    whitening: Floats = vectors / np.sqrt(values) @ vectors.T / spread[:, None]
    return whitening
