"""When a fault that the classifier names is not yet believed.

A unit that the model was neither trained nor calibrated on, a stranger, differs from it in ways that can
resemble a fault. So does any unit just after a start or a gap, while the baseline is still off. And a false
shutdown costs days, so it takes evidence of its own beside the classifier's.
"""

import numpy as np

from agent.core.opinion import Opinion
from fcwatch.arrays import Flags

_CLOSE_FIT, _FAIR_FIT = 1.15, 1.35  # novelties
_GLARING = 2.5  # times the spotlight's limit: more than the sensors of healthy units disagree
_SUDDEN = 1.8  # root mean square, in spreads of a healthy plant's changes


def may_name(opinion: Opinion, stranger: Flags) -> Flags:
    return ~stranger | (opinion.novelty <= _CLOSE_FIT)


def may_shut_down(opinion: Opinion, stranger: Flags | bool, insistent: Flags | bool = False) -> Flags:
    """`insistent`: the classifier has called for it for longer than a step of a start-up can mislead it."""
    fits = opinion.novelty <= _FAIR_FIT
    if opinion.glare is None:  # a model from the unit's own logs
        return np.asarray(fits | opinion.trusted)
    level, change = opinion.glare.T
    seen = (level > 1) & np.where(stranger, (change > 1) | (fits & (level > _GLARING)), True)
    # Without a key sensor only the classifier is left, and it needs the baseline at its best.
    sudden = opinion.change > _SUDDEN
    inferred = opinion.trusted & np.where(stranger, fits & sudden, opinion.on_load | sudden | insistent)
    return np.where(np.isnan(level), inferred, seen)
