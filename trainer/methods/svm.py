"""One-against-rest RBF SVMs, each class with its own C and width, and their calibrated probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fcwatch.arrays import Floats, Ints
from trainer.methods.kernel import kernel_sums, lift
from trainer.methods.machine import fit_machine
from trainer.methods.sampling import assign_folds, subsample, training_rows

_FOLD_ROWS = 4000  # the most that one calibration fold learns from


@dataclass(frozen=True)
class KernelBank:
    """The support vectors of all the classes that share a width, and a column of weights for every class."""

    gamma: float
    vectors: Floats  # lifted
    weights: Floats


def contested(class_count: int) -> range:
    """The classes that get a machine. With two, the first one's score is minus the second's."""
    return range(1, 2) if class_count == 2 else range(class_count)


def read_training_set(estimator: Any, X: ArrayLike, y: ArrayLike) -> tuple[Floats, Ints]:
    """Check a classifier's input as scikit-learn does, set its `classes_`, and number the labels."""
    rows, labels = validate_data(estimator, X, y, dtype=np.float64)
    check_classification_targets(labels)
    estimator.classes_, codes = np.unique(labels, return_inverse=True)
    if len(estimator.classes_) < 2:
        raise ValueError("a classifier needs two classes or more, and these rows have one class")
    return rows, codes


class OneAgainstRestSVM(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """An RBF SVM for each class against all the others; the highest score wins.

    `C` and `gamma` are one number, or one for each class in sorted order. scikit-learn's `SVC` is
    one-against-one whatever its `decision_function_shape`, and has one C and one width.

    >>> OneAgainstRestSVM(gamma=[1, 1, 2]).fit([[0], [2], [4]], ["a", "b", "c"]).predict([[3.9]]).tolist()
    ['c']
    """

    classes_: NDArray[Any]

    def __init__(self, C: float | Sequence[float] = 1.0, gamma: float | Sequence[float] = 1.0) -> None:
        self.C = C
        self.gamma = gamma

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._fit_machines(*read_training_set(self, X, y))
        return self

    def _fit_machines(self, rows: Floats, codes: Ints) -> None:
        count = len(self.classes_)
        penalties, widths = np.broadcast_to(self.C, count), np.broadcast_to(self.gamma, count)
        if min(penalties.min(), widths.min()) <= 0:
            raise ValueError("C and gamma must be above 0")
        # Distances do not change, and the exported graph's float32 keeps its digits.
        self.centre_ = rows.mean(axis=0)
        rows = lift(rows, self.centre_)
        self.intercepts_ = np.zeros(count)
        weights = np.zeros((count, len(rows)))
        for code in contested(count):
            machine = fit_machine(rows, codes == code, float(penalties[code]), float(widths[code]))
            weights[code, machine.support], self.intercepts_[code] = machine.weights, machine.intercept
        if count == 2:
            weights[0], self.intercepts_[0] = -weights[1], -self.intercepts_[1]
            widths = widths[[1, 1]]
        self.banks_ = []
        for gamma in np.unique(widths):
            support = np.flatnonzero(weights[widths == gamma].any(axis=0))
            shared = weights[:, support].T * (widths == gamma)
            self.banks_.append(KernelBank(float(gamma), rows[support], shared))
        self.support_count_ = sum(len(bank.vectors) for bank in self.banks_)

    def class_scores(self, X: ArrayLike) -> Floats:
        """A column for each class, even when there are two."""
        check_is_fitted(self)
        rows = lift(validate_data(self, X, dtype=np.float64, reset=False), self.centre_)
        sums = [kernel_sums(rows, bank.vectors, bank.gamma, bank.weights) for bank in self.banks_]
        scores: Floats = np.sum(sums, axis=0) + self.intercepts_
        return scores

    def decision_function(self, X: ArrayLike) -> Floats:
        scores = self.class_scores(X)
        return (scores[:, 1] - scores[:, 0]) / 2 if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        winners = self.class_scores(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])


class CalibratedSVM(OneAgainstRestSVM):
    """The same machines, whose scores are scaled and shifted so that their softmax is a probability.

    The scale and shift are fitted on scores of rows that the scoring machines never saw. Inference costs
    as much as there are support vectors, so when the folds foretell more than `support_budget` of them,
    the final machines learn from a thinned set of rows.
    """

    def __init__(
        self,
        C: float | Sequence[float] = 1.0,
        gamma: float | Sequence[float] = 1.0,
        *,
        folds: int = 3,
        support_budget: int | None = None,
        random_state: int = 0,
    ) -> None:
        super().__init__(C, gamma)
        self.folds = folds
        self.support_budget = support_budget
        self.random_state = random_state

    def fit(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None, trusted: ArrayLike | None = None
    ) -> Self:
        """Only `trusted` rows shape the machines; every row calibrates, as the plant's are not filtered."""
        rows, codes = read_training_set(self, X, y)
        rng = np.random.default_rng(self.random_state)
        folds = assign_folds(codes, groups, self.folds)
        scores = np.empty((len(rows), len(self.classes_)))
        support_shares = []
        for fold in np.unique(folds):
            train = training_rows(codes, folds != fold, trusted)
            train = train[subsample(codes[train], _FOLD_ROWS, rng)]
            model = OneAgainstRestSVM(self.C, self.gamma).fit(rows[train], codes[train])
            scores[folds == fold] = model.class_scores(rows[folds == fold])
            support_shares.append(model.support_count_ / len(train))
        self.slopes_, self.offsets_ = _fit_softmax(scores, codes)
        self.validation_accuracy_ = float(np.mean((scores * self.slopes_ + self.offsets_).argmax(1) == codes))

        train = training_rows(codes, np.ones(len(rows), bool), trusted)
        if self.support_budget is not None:
            train = train[subsample(codes[train], int(self.support_budget / np.mean(support_shares)), rng)]
        self.fitted_rows_ = len(train)
        self._fit_machines(rows[train], codes[train])
        for bank in self.banks_:
            bank.weights[:] *= self.slopes_
        self.intercepts_ = self.intercepts_ * self.slopes_ + self.offsets_
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        probabilities: Floats = softmax(self.class_scores(X), axis=1)
        return probabilities


def _fit_softmax(scores: Floats, codes: Ints) -> tuple[Floats, Floats]:
    """Platt scaling for several classes: a slope and an offset for each, by least cross-entropy."""
    count = scores.shape[1]
    # Platt's softened targets keep the slopes finite when the folds make no mistake.
    doubt = 1 / (np.bincount(codes)[codes, None] + 2)
    targets = np.where(np.arange(count) == codes[:, None], 1 - doubt, doubt / (count - 1))

    def loss(parameters: Floats) -> tuple[float, Floats]:
        logs = log_softmax(scores * parameters[:count] + parameters[count:], axis=1)
        excess = np.exp(logs) - targets
        gradient = np.concatenate([(excess * scores).mean(axis=0), excess.mean(axis=0)])
        return float(-(targets * logs).sum() / len(scores)), gradient

    # A slope stays positive: poor folds may make a machine less sure, but never turn it around.
    bounds = [(0.25, None)] * count + [(None, None)] * count
    best = minimize(loss, np.repeat([2.0, 0.0], count), jac=True, bounds=bounds, method="L-BFGS-B").x
    return best[:count], best[count:]
