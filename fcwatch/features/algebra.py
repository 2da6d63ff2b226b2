"""Least squares with a penalty."""

import numpy as np

from fcwatch.arrays import Floats


def ridge(gram: Floats, moment: Floats, penalty: float, *, free_offset: bool = False) -> Floats:
    """Coefficients from the normal equations. With `free_offset`, the first term is not penalised.

    >>> ridge(np.eye(2), np.ones(2), 1.0, free_offset=True).tolist()
    [1.0, 0.5]
    """
    penalties = np.full(len(gram), penalty)
    penalties[0] *= not free_offset
    return np.asarray(np.linalg.solve(gram + np.diag(penalties), moment), float)
