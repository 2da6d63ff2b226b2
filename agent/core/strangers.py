"""Caution with a unit that the model was neither trained nor calibrated on.

Such a unit differs from the model in ways that can resemble a fault. So a fault is named there only if it
fits closely, and a shutdown is called for only by a change that no difference between units explains.
Shutdowns are held to the same on any unit just after a start or a gap, while the baseline is still off.
"""

import numpy as np

from fcwatch.arrays import Flags, Floats
from fcwatch.model import Network

NOVELTY_LIMIT = 1.35
LEAST_TRUST = 0.5  # of the slowest lag
_SUDDEN = 3.2  # mean square, in spreads of a healthy plant's changes
_LARGE = 2.5  # mean square, in spreads of healthy units


def beyond_unit_differences(network: Network, rows: Floats, residuals: Floats) -> Flags:
    """Whether each window's residuals came suddenly, or are larger than any healthy unit's."""
    if network.card.unit_precision is None:
        return np.ones(len(rows), dtype=np.bool_)
    whitening = np.array(network.card.recipe.whitening[0])
    spread = np.linalg.inv(network.card.unit_precision) + np.linalg.inv(whitening @ whitening.T)
    large = np.vecdot(residuals, np.linalg.solve(spread, residuals.T).T) > _LARGE * len(spread)
    return np.asarray(large | (network.extractor.suddenness(rows) > _SUDDEN))
