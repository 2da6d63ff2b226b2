"""Possibilistic fuzzy C-means (PEMFC paper, equations 1-8). Matrices are rows × clusters."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.cluster import kmeans_plusplus
from sklearn.utils.validation import check_is_fitted, validate_data

from fcwatch.arrays import Floats, Ints
from trainer.methods.kernel import squared_distances

_TINY = 1e-100  # a row that sits on a centre belongs to it wholly


def memberships(squares: Floats, m: float) -> Floats:
    """Equations 3 and 6, from squared distances: how a row is shared among the clusters."""
    squares = np.maximum(squares, _TINY)
    closeness = (squares.min(axis=1, keepdims=True) / squares) ** (1 / (m - 1))
    shares: Floats = closeness / closeness.sum(axis=1, keepdims=True)
    return shares


def typicalities(squares: Floats, eta: Floats, b: float, p: float) -> Floats:
    """Equations 4 and 7: how well a row fits each cluster, whatever the other clusters are."""
    fits: Floats = 1 / (1 + (b * squares / np.maximum(eta, _TINY)) ** (1 / (p - 1)))
    return fits


def penalties(squares: Floats, weights: Floats, K: float) -> Floats:
    """Equation 2, with weights a·uᵐ + b·tᵖ: each cluster's squared radius η."""
    eta: Floats = K * (weights * squares).sum(axis=0) / weights.sum(axis=0)
    return eta


def centres(rows: Floats, weights: Floats) -> Floats:
    """Equations 5 and 8. The paper's (b·t)ᵖ in equation 8 is a misprint of equation 5's b·tᵖ."""
    means: Floats = weights.T @ rows / weights.sum(axis=0)[:, None]
    return means


class PFCM(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Clusters in which an outlier has a membership, as it must, but a low typicality.

    `m`, `p`, `tol` and `max_iter` default to the paper's values. It gives none for `a` and `b`, the
    weights of membership and typicality, nor the first centres (`init`; k-means++ when None).

    >>> model = PFCM(2, init=[[0], [9]]).fit([[0], [1], [2], [8], [9], [10]])
    >>> model.labels_.tolist(), bool(model.typicality([[40]]).max() < 0.01)
    ([0, 0, 0, 1, 1, 1], True)
    """

    def __init__(
        self,
        n_clusters: int = 5,
        *,
        a: float = 1.0,
        b: float = 1.0,
        m: float = 2.0,
        p: float = 2.0,
        K: float = 1.0,
        tol: float = 1e-6,
        max_iter: int = 100,
        init: ArrayLike | None = None,
        random_state: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.a = a
        self.b = b
        self.m = m
        self.p = p
        self.K = K
        self.tol = tol
        self.max_iter = max_iter
        self.init = init
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        rows = validate_data(self, X, dtype=np.float64)
        if min(self.m, self.p) <= 1 or min(self.a, self.b, self.K, self.max_iter) <= 0:
            raise ValueError("m and p must be above 1, and a, b, K and max_iter above 0")
        if self.init is None:
            current = kmeans_plusplus(rows, self.n_clusters, random_state=self.random_state)[0]
        else:
            current = np.asarray(self.init, float)
        squares = squared_distances(rows, current)
        weights = self.a * memberships(squares, self.m) ** self.m  # the first typicalities are zero
        self.n_iter_, moved = 0, np.inf
        while moved >= self.tol and self.n_iter_ < self.max_iter:
            self.eta_ = penalties(squares, weights, self.K)
            u, t = memberships(squares, self.m), typicalities(squares, self.eta_, self.b, self.p)
            weights = self.a * u**self.m + self.b * t**self.p
            previous, current = current, centres(rows, weights)
            squares = squared_distances(rows, current)
            moved = float(np.linalg.norm(current - previous))
            self.n_iter_ += 1
        self.cluster_centers_ = current
        self.labels_ = squares.argmin(axis=1)
        misfit = (1 - typicalities(squares, self.eta_, self.b, self.p)) ** self.p
        self.objective_ = float((weights * squares).sum() + self.eta_ @ misfit.sum(axis=0))  # equation 1
        return self

    def membership(self, X: ArrayLike) -> Floats:
        return memberships(self._squares(X), self.m)

    def typicality(self, X: ArrayLike) -> Floats:
        return typicalities(self._squares(X), self.eta_, self.b, self.p)

    def predict(self, X: ArrayLike) -> Ints:
        nearest: Ints = self._squares(X).argmin(axis=1)
        return nearest

    def _squares(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return squared_distances(validate_data(self, X, dtype=np.float64, reset=False), self.cluster_centers_)
