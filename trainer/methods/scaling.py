"""A scaler for columns that are already comparable."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fcwatch.arrays import Floats


class CommonScale(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Centre the rows and divide every column by one number, their root-mean-square distance from the centre.

    Whitened residuals have the same noise in every column. Scaling each to its own range would shrink the
    columns that faults move and magnify those that hold only noise. At radius 1, the paper's range of
    kernel widths (0.01 to 100) lies evenly about the data's own.
    """

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        rows = validate_data(self, X, dtype=np.float64)
        self.mean_ = rows.mean(axis=0)
        self.radius_ = float(np.sqrt(rows.var(axis=0).sum())) or 1.0
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        scaled: Floats = (validate_data(self, X, dtype=np.float64, reset=False) - self.mean_) / self.radius_
        return scaled
