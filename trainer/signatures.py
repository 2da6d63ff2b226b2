"""Learns how each fault, and each slow drift, shows in the residuals at every load."""

import numpy as np

from fcwatch.arrays import Floats
from fcwatch.features.extractor import Extractor
from fcwatch.features.recipe import SignatureFit
from fcwatch.features.signatures import unrest
from trainer.cases import Case, Studies
from trainer.course import Course

_DRIFTS = 3  # ambient temperature and pressure, and the stack's temperature


def fit_signatures(extractor: Extractor, course: Course, studies: Studies) -> SignatureFit:
    def collect(case: Case) -> tuple[Floats, Floats, Floats]:
        (part,) = course.passages(case)
        terms, _, residuals = extractor.residuals(part.blocks, extractor.new_memory())
        good = part.blocks.weights > 0
        return terms[good], residuals[good], unrest(part.blocks.variables[good], len(extractor.inputs))

    whitening, stirring = _noise([collect(case)[1:] for case in studies.noisy], extractor.profile.window_hops)

    def normal_equations(case: Case) -> tuple[Floats, Floats]:
        terms, residuals, moving = collect(case)
        weighted = terms.T / (1 + stirring.max() * moving / 10)
        return weighted @ terms, weighted @ residuals @ whitening

    shapes = _drift_shapes(*map(np.array, zip(*map(normal_equations, studies.drifting), strict=True)))
    for cases in studies.faulty:
        gram, moment = (np.sum(parts, axis=0) for parts in zip(*map(normal_equations, cases), strict=True))
        shapes.append(np.linalg.solve(gram + 0.01 * np.eye(len(gram)), moment))
    return SignatureFit(
        whitening.tolist(), stirring.tolist(), np.concatenate(shapes, axis=1).tolist(), _DRIFTS
    )


def _noise(runs: list[tuple[Floats, Floats]], window: int) -> tuple[Floats, Floats]:
    """Fit covariance = calm + unrest × stirred, and give the axes along which both are diagonal.

    Noise is correlated from one block to the next, so it is measured over whole windows.
    """
    residuals, moving = (
        np.concatenate([array[: len(array) // window * window] for array in column])
        for column in zip(*runs, strict=True)
    )
    sums = residuals.reshape(-1, window, residuals.shape[1]).sum(axis=1) / window**0.5
    level = moving.reshape(-1, window).mean(axis=1)
    still, stirred = level < np.quantile(level, 0.3), level > np.quantile(level, 0.7)
    whitening = np.linalg.cholesky(np.linalg.inv(np.cov(sums[still].T)))
    variances, axes = np.linalg.eigh(np.cov((sums[stirred] @ whitening).T))
    return whitening @ axes, np.maximum(variances - 1, 0) / level[stirred].mean()


def _drift_shapes(grams: Floats, moments: Floats) -> list[Floats]:
    """Factor analysis by alternation: each run has its own amount of each drift, and all share the shapes."""
    means = moments[:, 0] / grams[:, 0, :1]
    amounts = np.linalg.svd(means, full_matrices=False)[0][:, :_DRIFTS]
    size = _DRIFTS * grams.shape[1]
    for _ in range(6):
        amounts = np.linalg.qr(amounts)[0] * len(grams) ** 0.5  # uncorrelated, and of unit variance
        normal = np.einsum("ri,rj,rab->iajb", amounts, amounts, grams, optimize=True).reshape(size, size)
        right = np.einsum("ri,rao->iao", amounts, moments).reshape(size, -1)
        shapes = np.linalg.solve(normal + 0.01 * np.eye(size), right).reshape(_DRIFTS, *moments.shape[1:])
        overlap = np.einsum("iao,rab,jbo->rij", shapes, grams, shapes, optimize=True)
        amounts = np.linalg.solve(overlap, np.einsum("iao,rao->ri", shapes, moments)[..., None])[..., 0]
    return list(shapes)
