"""Two ways of using PFCM to choose the rows that an SVM learns from."""

import numpy as np
from numpy.typing import ArrayLike

from fcwatch.arrays import Flags, Floats, Ints
from trainer.methods.kernel import squared_distances
from trainer.methods.pfcm import PFCM, memberships
from trainer.methods.sampling import encode

_CLUSTERS_PER_CLASS = 3  # a fault comes in sizes, so one centre would not describe it
_CLUSTERED_ROWS = 1500  # of a class; plenty to place three centres


def literal_filter(rows: Floats, clusters: int, *, threshold: float = 0.9, seed: int = 0) -> Flags:
    """The paper's words: keep a row if its membership and its typicality both reach 90%.

    Labels play no part. Typicality is 0.9 at a third of a cluster's radius, so few rows pass.
    """
    model = PFCM(clusters, random_state=seed).fit(rows)
    passes = (model.membership(rows) >= threshold) & (model.typicality(rows) >= threshold)
    return np.asarray(passes.any(axis=1))


def class_filter(
    rows: Floats,
    codes: Ints,
    groups: ArrayLike | None = None,
    *,
    kept_share: float = 0.9,
    only_contradicted: bool = True,
    seed: int = 0,
) -> Flags:
    """Keep at least the best `kept_share` of each class, by membership × typicality in its own clusters.

    A plain cut would take a class's smallest and largest faults and the edge of healthy, which are the rows
    that place the boundary. So the share holds within each group, and no run can lose more than another.
    With `only_contradicted`, a row also stays unless it lies nearer to a cluster of another class.
    """
    if not 0 < kept_share <= 1:
        raise ValueError("kept_share must be above 0 and at most 1")
    rng = np.random.default_rng(seed)
    typicality = np.empty(len(rows))
    models = []
    for code in range(codes.max() + 1):
        own = rows[codes == code]
        clusters = min(_CLUSTERS_PER_CLASS, len(own))
        model = PFCM(clusters, random_state=seed).fit(own[rng.permutation(len(own))[:_CLUSTERED_ROWS]])
        typicality[codes == code] = model.typicality(own).max(axis=1)
        models.append(model)
    owners = np.repeat(np.arange(len(models)), [model.n_clusters for model in models])
    shares = memberships(squared_distances(rows, np.vstack([m.cluster_centers_ for m in models])), m=2.0)
    merit = (shares * (owners == codes[:, None])).sum(axis=1) * typicality
    suspect = (owners[shares.argmax(axis=1)] != codes) | (not only_contradicted)

    strata = codes if groups is None else encode(groups) * len(models) + codes
    order = np.lexsort((merit, ~suspect, strata))
    kept = np.ones(len(rows), bool)
    for stratum in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
        worst = stratum[: int(round((1 - kept_share) * len(stratum), 9))]
        kept[worst[suspect[worst]]] = False
    return kept
