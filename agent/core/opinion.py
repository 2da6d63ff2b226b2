"""What a model makes of some windows, before any threshold. Training tunes the thresholds on the same."""

from dataclasses import dataclass

import numpy as np

from fcwatch.arrays import Flags, Floats, Ints
from fcwatch.features.extractor import Blocks, Features
from fcwatch.model import Network
from fcwatch.profile import HEALTHY

_LEAST_TRUST = 0.5  # of the slowest lag


@dataclass(slots=True)
class Opinion:
    """Every array is [window]."""

    best: Ints
    """The likeliest class."""
    chance: Floats
    well: Floats
    """The chance of any state, as against a fault."""
    novelty: Floats
    """How unlike the likeliest class the window is."""
    strength: Floats
    """The highest z-score of any fault's signature; infinite if the model has none."""
    trusted: Flags
    """The lags have caught up since the last start or gap, so that the baseline is at its best."""
    change: Floats
    """The root mean square of the change from the reference, in spreads of a well plant's changes."""
    glare: Floats | None
    """[window, 2], as in `Features`."""
    on_load: Flags
    """By its load alone the plant would be healthy, not starting. Asked only of another state, and of a fault
    whose glare is lost; True elsewhere."""


def form_opinion(network: Network, blocks: Blocks, features: Features, is_state: Flags) -> Opinion:
    """Of the ready windows. `is_state` marks the classes that are no fault."""
    rows = features.rows[features.ready]
    probabilities, novelty = network.score(rows)
    each, best = np.arange(len(rows)), probabilities.argmax(axis=1)
    strange = novelty[each, best]
    glare = None if features.glare is None else features.glare[features.ready]
    on_load = np.ones(len(rows), dtype=np.bool_)
    if network.card.recipe.context:
        healthy = network.card.classes.index(HEALTHY)
        other = is_state[best] & (best != healthy)
        asked = other if glare is None else other | (~is_state[best] & np.isnan(glare[:, 0]))
        if asked.any():
            calm = network.score(network.extractor.without_residuals(rows[asked]))[1]
            on_load[asked] = np.where(is_state, calm, np.inf).argmin(axis=1) == healthy
            # A start-up strays far from the baseline, so an untrained fault passes for one. The load tells.
            strange = np.where(other & on_load, novelty[:, healthy], strange)
    return Opinion(
        best,
        probabilities[each, best],
        probabilities @ is_state,
        strange,
        np.full(len(rows), np.inf) if features.strength is None else features.strength[features.ready],
        blocks.trust[features.ready] >= _LEAST_TRUST,
        network.extractor.suddenness(rows),
        glare,
        on_load,
    )
