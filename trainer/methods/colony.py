"""The artificial bee colony, and its search for an SVM's C and g (PEMFC paper, equations 11-14)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fcwatch.arrays import Floats
from trainer.methods.svm import OneAgainstRestSVM, read_training_set
from trainer.methods.trials import SUPPORT_PRICE, Trials, make_splits


@dataclass(frozen=True)
class Optimum:
    point: Floats
    value: float
    convergence: list[float]  # the best value at the start and after each iteration


def fitness(values: Floats) -> Floats:
    """Equation 11."""
    return np.where(values >= 0, 1 / (1 + np.abs(values)), 1 + np.abs(values))


def bee_colony(
    objective: Callable[[Floats], float],
    bounds: ArrayLike,
    *,
    bees: int = 20,
    limit: int = 100,
    iterations: int = 10,
    seed: int = 0,
) -> Optimum:
    """Minimise `objective` within `bounds`, a (low, high) pair for each dimension.

    Half the bees are employed, one at each honey source, and half look on (Karaboga's colony).
    A source that fails to improve more than `limit` times in a row is abandoned.

    >>> found = bee_colony(lambda x: (x[0] - 2) ** 2, [(-5, 5)], iterations=30)
    >>> round(float(found.point[0]), 3)
    2.0
    """
    if bees < 4:
        raise ValueError("a colony needs at least 4 bees, so that each honey source has a neighbour")
    rng = np.random.default_rng(seed)
    low, high = np.asarray(bounds, float).T
    count = bees // 2
    sources = rng.uniform(low, high, (count, len(low)))  # equation 14
    values = np.array([objective(source) for source in sources], float)
    failures = np.zeros(count, int)
    best_point, best_value = sources[values.argmin()].copy(), float(values.min())
    convergence = [best_value]

    def settle(i: int, point: Floats, value: float) -> None:
        nonlocal best_point, best_value
        sources[i], values[i], failures[i] = point, value, 0
        if value < best_value:
            best_point, best_value = point, value

    def explore(i: int) -> None:
        other, d = (i + rng.integers(1, count)) % count, rng.integers(len(low))
        point = sources[i].copy()
        point[d] += rng.uniform(-1, 1) * (point[d] - sources[other, d])  # equation 12
        point = point.clip(low, high)
        value = float(objective(point))
        if value < values[i]:  # fitness falls as the value rises, so this is the fitter source
            settle(i, point, value)
        else:
            failures[i] += 1

    for _ in range(iterations):
        for employed in range(count):
            explore(employed)
        appeal = fitness(values)
        for chosen in rng.choice(count, bees - count, p=appeal / appeal.sum()):  # equation 13
            explore(chosen)
        for spent in np.flatnonzero(failures > limit):
            point = low + rng.random(len(low)) * (high - low)  # equation 14
            settle(int(spent), point, objective(point))
        convergence.append(best_value)
    return Optimum(best_point, best_value, convergence)


def svm_parameters(point: Floats, steps_per_decade: int) -> tuple[float, float]:
    """C and g at a point of the logarithmic search space."""
    C, gamma = 10 ** (np.round(point * steps_per_decade) / steps_per_decade)
    return float(C), float(gamma)


class BeeColonySearch(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Choose an SVM's C and g by cross-validation, with the paper's colony and ranges by default.

    The bees move in log C and log g: on a linear scale, 99% of the range lies above 1. Their positions are
    rounded to `steps_per_decade`, finer than cross-validation can tell apart, so a revisit costs nothing.
    Each fold learns from about `max_rows` rows at most.
    """

    classes_: NDArray[Any]

    def __init__(
        self,
        *,
        C_range: tuple[float, float] = (0.01, 100.0),
        gamma_range: tuple[float, float] = (0.01, 100.0),
        bees: int = 20,
        limit: int = 100,
        iterations: int = 10,
        steps_per_decade: int = 4,
        folds: int = 3,
        max_rows: int = 700,
        support_price: float = SUPPORT_PRICE,
        refit: bool = True,
        random_state: int = 0,
    ) -> None:
        self.C_range = C_range
        self.gamma_range = gamma_range
        self.bees = bees
        self.limit = limit
        self.iterations = iterations
        self.steps_per_decade = steps_per_decade
        self.folds = folds
        self.max_rows = max_rows
        self.support_price = support_price
        self.refit = refit
        self.random_state = random_state

    def fit(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None, trusted: ArrayLike | None = None
    ) -> Self:
        rows, codes = read_training_set(self, X, y)
        seed = self.random_state
        splits = make_splits(codes, groups, trusted, folds=self.folds, max_rows=self.max_rows, seed=seed)
        trials = Trials(rows, codes, splits)
        optimum = bee_colony(
            lambda point: trials(*svm_parameters(point, self.steps_per_decade)).cost(self.support_price),
            np.log10([self.C_range, self.gamma_range]),
            bees=self.bees,
            limit=self.limit,
            iterations=self.iterations,
            seed=seed,
        )
        C, gamma = svm_parameters(optimum.point, self.steps_per_decade)
        self.best_params_ = {"C": C, "gamma": gamma}
        self.best_score_ = 1 - trials(C, gamma).error
        self.convergence_ = optimum.convergence
        self.scores_ = {candidate: 1 - trial.error for candidate, trial in trials.tried.items()}
        if self.refit:
            train = slice(None) if trusted is None else np.asarray(trusted, bool)
            self.best_estimator_ = OneAgainstRestSVM(C, gamma).fit(rows[train], self.classes_[codes[train]])
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_.predict(validate_data(self, X, reset=False))
