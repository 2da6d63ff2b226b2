"""Learns how each fault, and each slow drift, shows in the residuals at every load."""

import numpy as np
from numpy.polynomial.polynomial import polyfit

from fcwatch.arrays import Floats
from fcwatch.features.algebra import ridge
from fcwatch.features.extractor import Extractor
from fcwatch.features.recipe import SignatureFit
from fcwatch.features.signatures import whiten
from trainer.cases import Case, Studies
from trainer.course import Course
from trainer.studies import Effect, effect

_DRIFTS = 3  # ambient temperature and pressure, and the stack's temperature
_WANDER = 0.1  # of its spread: how far a drift may move between the reference and a window
_BANDS = 8  # of load


def fit_signatures(extractor: Extractor, course: Course, studies: Studies) -> tuple[SignatureFit, Floats]:
    """The signatures, and the whitening of the change that they leave unexplained."""
    profile = extractor.profile
    noisy = [effect(extractor, course, case) for case in studies.noisy]
    whitening, stirring = _noise(noisy, profile.window_hops)

    def normal_equations(cases: list[Case]) -> tuple[Floats, Floats]:
        """[run, term, term] and [run, term, whitened output]."""
        grams, moments = [], []
        for case, twin in zip(cases, studies.healthy, strict=False):
            run = effect(extractor, course, case, twin)
            weighted = run.terms.T / (1 + stirring.max() * run.unrest / 10)
            grams.append(weighted @ run.terms)
            moments.append(weighted @ whiten(whitening, run.terms[:, 1], run.residuals.T).T)
        return np.array(grams), np.array(moments)

    shapes = _drift_shapes(*normal_equations(studies.drifting))
    for grams, moments in map(normal_equations, studies.faulty.values()):
        shapes.append(ridge(grams.sum(axis=0), moments.sum(axis=0), 0.01))
    fit = SignatureFit(whitening.tolist(), stirring.tolist(), np.hstack(shapes).tolist(), _DRIFTS)

    blocks = (profile.window_hops, *map(profile.hops, profile.long_windows))[-2]
    drifts = np.concatenate([run.terms for run in noisy]).mean(axis=0) @ np.array(shapes[:_DRIFTS])
    moving = np.concatenate([run.unrest for run in noisy])
    moving = moving[: len(moving) // blocks * blocks].reshape(-1, blocks, 1)
    noise = (1 / (1 + (1 / (1 + stirring * moving)).sum(axis=1))).mean(axis=0)
    spread = np.diag(noise) + _WANDER**2 * drifts.T @ drifts
    return fit, np.linalg.cholesky(np.linalg.inv(spread))


def _noise(runs: list[Effect], window: int) -> tuple[Floats, Floats]:
    """Fit covariance = calm + unrest × stirred, on axes along which both are diagonal at every load.

    Noise is correlated from one block to the next, so it is measured over whole windows. The input's own
    noise reaches the residuals through the baseline's slopes, which is why the axes turn with the load.
    """
    terms, residuals, moving = (
        np.concatenate([array[: len(array) // window * window] for array in column])
        for column in zip(*((run.terms, run.residuals, run.unrest) for run in runs), strict=True)
    )
    sums = residuals.reshape(-1, window, residuals.shape[1]).sum(axis=1) / window**0.5
    level, load = moving.reshape(-1, window).mean(axis=1), terms[:, 1].reshape(-1, window).mean(axis=1)
    still, stirred = level < np.quantile(level, 0.3), level > np.quantile(level, 0.7)
    whitening = np.linalg.cholesky(np.linalg.inv(np.cov(sums[still].T)))
    variances, axes = np.linalg.eigh(np.cov((sums[stirred] @ whitening).T))
    whitening, stirring = whitening @ axes, np.maximum(variances - 1, 0) / level[stirred].mean()

    even = sums @ whitening / np.sqrt(1 + stirring * level[:, None])
    bands = np.array_split(load.argsort(), _BANDS)
    values, vectors = np.linalg.eigh([np.cov(even[band].T) for band in bands])
    local = whitening @ (vectors / np.sqrt(values)[:, None]) @ vectors.swapaxes(1, 2)
    powers = polyfit([load[band].mean() for band in bands], local.reshape(_BANDS, -1), 2)
    return np.hstack(list(powers.reshape(-1, *whitening.shape))), stirring


def _drift_shapes(grams: Floats, moments: Floats) -> list[Floats]:
    """Factor analysis by alternation: each run has its own amount of each drift, and all share the shapes."""
    means = moments[:, 0] / grams[:, 0, :1]
    amounts = np.linalg.svd(means, full_matrices=False)[0][:, :_DRIFTS]
    size = _DRIFTS * grams.shape[1]
    for _ in range(6):
        amounts = np.linalg.qr(amounts)[0] * len(grams) ** 0.5  # uncorrelated, and of unit variance
        normal = np.einsum("ri,rj,rab->iajb", amounts, amounts, grams, optimize=True).reshape(size, size)
        right = np.einsum("ri,rao->iao", amounts, moments).reshape(size, -1)
        shapes = ridge(normal, right, 0.01).reshape(_DRIFTS, *moments.shape[1:])
        overlap = np.einsum("iao,rab,jbo->rij", shapes, grams, shapes, optimize=True)
        amounts = np.linalg.solve(overlap, np.einsum("iao,rao->ri", shapes, moments)[..., None])[..., 0]
    return list(shapes)
