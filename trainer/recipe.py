"""Learns the feature recipe: sensor limits, the healthy baseline, and each window's whitening."""

import numpy as np
from msgspec.structs import replace

from fcwatch.arrays import Floats
from fcwatch.errors import InputError
from fcwatch.features.extractor import Extractor
from fcwatch.features.learning import running_stretches, sensor_limits
from fcwatch.features.recipe import BaselineFit, Kind, Recipe
from fcwatch.features.windows import Windows
from fcwatch.profile import HEALTHY, STOPPED, Profile
from trainer.baseline import choose_calibration_ridge, fit_baseline
from trainer.cases import Case, Split
from trainer.course import Course
from trainer.healthy_only import allowances, widened
from trainer.signatures import fit_signatures
from trainer.spotlight import fit_spotlight
from trainer.variety import fit_variety

_LEAST_WINDOWS = 10
_MOST_BLOCKS = 400_000  # enough for a covariance
_MOST_STRETCHES = 200  # enough to learn how sensors behave


def fit_recipe(profile: Profile, draft: Recipe, course: Course, split: Split) -> Recipe:
    cases, studies, kind = split.training, split.studies, draft.kind
    nominal = studies.healthy if studies else [case for case in cases if case.healthy_run is None]
    parts = [part for case in nominal for part in course.passages(case)]
    recipe = replace(draft, baseline=fit_baseline(profile, draft, parts, logged=nominal == cases))
    if studies:
        variety = fit_variety(Extractor(profile, recipe), course, studies)
        recipe = replace(recipe, baseline=replace(recipe.baseline, calibrated_terms=1, variety=variety))
    elif calibrated := [case for case in cases if case.healthy_run]:
        recipe = choose_calibration_ridge(profile, recipe, course, calibrated[::3])

    extractor = Extractor(profile, recipe)
    single, well, windowed = [], [], []
    step = 1 + sum(len(case.times) for case in cases) // (profile.hop_rows * _MOST_BLOCKS)
    for _, part, memory in course.walk(extractor, cases):
        residuals = extractor.residuals(part.blocks, memory)[2]
        means, coverage = extractor.windows.means(
            *extractor.windows.sums(residuals, part.blocks.weights, memory)
        )
        single.append(residuals[0, part.sound & np.isin(part.labels, profile.states)][::step].copy())
        if kind == "healthy-only":
            well.append(residuals[0, part.healthy])
        # A sudden fault must stand out in any state; the longest window is for faint ones in a healthy plant.
        normal = np.tile(np.isin(part.labels, profile.states)[:, None], extractor.windows.count)
        if profile.long_windows:
            normal[:, 1] = part.labels == HEALTHY
        full = (coverage[0] > 0.6) & normal & (part.clear & (part.age >= extractor.windows.history))[:, None]
        windowed.append(np.where(full[::step, :, None], means[0, ::step], np.nan))
    windows = [rows[~np.isnan(rows[:, 0])] for rows in np.concatenate(windowed).swapaxes(0, 1)]
    if step * min(map(len, windows)) < _LEAST_WINDOWS * profile.window_hops:
        needed = (extractor.windows.history + _LEAST_WINDOWS * profile.window_hops) * profile.hop_seconds
        raise InputError(
            f"{cases[0].name}: too little healthy running data to train on; give about {4 * needed:g} s "
            f"of it, sampled every {profile.period:g} s as the profile's period says"
        )
    level = np.abs(np.concatenate([part.blocks.readings[0, part.sound] for part in parts])).mean(axis=0)
    floor = (
        1e-4 * level[extractor.outputs] + 1e-12
    )  # a signal that never moved in training still has some resolution
    spreads = [np.maximum(rows.std(axis=0), floor) for rows in windows]
    if kind == "healthy-only":
        spreads = allowances(np.concatenate(well), windows, spreads)
        whitening = [np.diag(1 / spread) for spread in spreads]
        covariance = np.eye(len(floor))
    else:
        whitening = [_whiten(rows, spread) for rows, spread in zip(windows, spreads, strict=True)]
        residuals = np.concatenate(single)
        covariance = residuals.T @ residuals / len(residuals) + np.diag(floor**2)
    signatures = None
    follows_load = profile.lags and len(extractor.inputs) and profile.reference and profile.long_windows
    if studies and studies.faulty and kind == "residual" and follows_load:
        signatures, whitening[-1] = fit_signatures(extractor, course, studies)
    recipe = replace(
        recipe,
        baseline=replace(recipe.baseline, covariance=covariance.tolist()),
        whitening=[matrix.tolist() for matrix in whitening],
        signatures=signatures,
        context=_context(profile, len(extractor.inputs)) if studies and kind == "residual" else [],
    )
    if studies:  # a few logged faults would give too narrow a view of their kind
        recipe = replace(recipe, spotlight=fit_spotlight(Extractor(profile, recipe), course, cases))
    return recipe


def _context(profile: Profile, inputs: int) -> list[int]:
    """States differ in where the load has been, such as a start-up that has only just reached it. Logs hold
    too few such histories to learn that from."""
    if len(profile.states) < 2 or not profile.lags:
        return []
    slowest = (1 + int(np.argmax(profile.lags))) * inputs
    return list(range(slowest, slowest + inputs))


def draft_recipe(profile: Profile, cases: list[Case], kind: Kind) -> Recipe:
    """Sensor limits and input ranges, with a baseline of zero."""
    stretches: list[Floats] = []
    faulty: list[Floats] = []
    for case in cases[:: 1 + len(cases) // _MOST_STRETCHES]:
        stretches += running_stretches(profile, case.values, np.isin(case.labels, profile.states))
        faulty += running_stretches(
            profile, case.values, ~np.isin(case.labels, (*profile.states, STOPPED, ""))
        )
    if not stretches:
        raise InputError(f"{cases[0].name}: no row is labelled {HEALTHY} while the plant runs; label some")
    stretches = stretches[:: 1 + len(stretches) // _MOST_STRETCHES]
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
    limits = sensor_limits(profile, stretches, faulty)
    limits = widened(limits) if kind == "healthy-only" else limits
    return Recipe(kind, limits, baseline, whitening)


def _whiten(rows: Floats, spread: Floats) -> Floats:
    """The symmetric inverse root of the rows' second moment, shrunk where the rows are few."""
    scaled = rows / spread
    shrinkage = rows.shape[1] / len(rows) / 10
    values, vectors = np.linalg.eigh(scaled.T @ scaled / len(rows) + shrinkage * np.eye(len(spread)))
    whitening: Floats = vectors / np.sqrt(values) @ vectors.T / spread[:, None]
    return whitening
