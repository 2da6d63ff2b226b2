"""Learns how healthy units differ from the baseline, so that a few minutes calibrate one at every load."""

import numpy as np

from fcwatch.arrays import Floats
from fcwatch.features.algebra import ridge
from fcwatch.features.extractor import Extractor
from fcwatch.features.recipe import Variety
from trainer.cases import Studies
from trainer.course import Course
from trainer.studies import effect

_SHAPES = 14
_FACTORS = 4  # for each output
_MOST_BLOCKS = 2500  # of each unit
_PENALTY = 1e-5  # for each block
_ALIKE = 20  # windows over which a residual's error is taken to be correlated, if no lag is longer


def fit_variety(extractor: Extractor, course: Course, studies: Studies) -> Variety:
    profile = extractor.profile
    span = max(_ALIKE * profile.window_hops, profile.hops(max(profile.lags, default=0)))
    errors = np.concatenate([effect(extractor, course, case).residuals for case in studies.noisy])
    sums = errors[: len(errors) // span * span].reshape(-1, span, errors.shape[1]).sum(axis=1)
    noise = sums.T @ sums / len(sums) / span
    whitening = np.linalg.cholesky(np.linalg.inv(noise))

    grams, moments = [], []
    step = 1 + sum(len(case.times) for case in studies.units[0]) // (profile.hop_rows * _MOST_BLOCKS)
    for cases in studies.units:
        runs = [effect(extractor, course, *pair, step) for pair in zip(cases, studies.healthy, strict=False)]
        course.forget(cases)
        grams.append(np.sum([run.terms.T @ run.terms for run in runs], axis=0))
        moments.append(sum(run.terms.T @ run.residuals for run in runs) @ whitening)

    def corrections(basis: Floats) -> Floats:
        """[unit, column of the basis, whitened output]"""
        equations = ((basis.T @ a @ basis, basis.T @ b) for a, b in zip(grams, moments, strict=True))
        return np.array([ridge(a, b, _PENALTY * a[0, 0], free_offset=True) for a, b in equations])

    # Beside an offset, the differences have much the same few shapes in every unit and output.
    gram = np.mean([gram / gram[0, 0] for gram in grams], axis=0)
    every = np.eye(len(gram))
    rest = np.hstack(list(corrections(every) - every[:, :1] @ corrections(every[:, :1])))
    rest = rest @ np.linalg.svd(rest, full_matrices=False)[2].T  # as many columns as terms, at most
    sizes, mixes = np.linalg.eigh(rest.T @ gram @ rest)
    shapes = rest @ mixes[:, -_SHAPES:] / np.sqrt(sizes[-_SHAPES:])

    basis = np.hstack([every[:, :1], shapes])
    units = corrections(basis)
    likeness = np.einsum("uao,ab,vbo->uv", units, basis.T @ gram @ basis, units, optimize=True)
    axes = np.linalg.eigh(likeness)[1][:, -_FACTORS * len(noise) :]
    factors = axes.T @ (units @ np.linalg.inv(whitening)).reshape(len(units), -1) / len(units) ** 0.5
    return Variety(shapes.tolist(), factors.tolist(), noise.tolist())
