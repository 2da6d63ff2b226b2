"""PFCM-ABC-SVM and PCA+SVM, from labelled rows to a pipeline that can be exported."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import msgspec
import numpy as np
from numpy.typing import ArrayLike
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler

from fcwatch.arrays import Floats
from fcwatch.errors import InputError
from trainer.methods.colony import BeeColonySearch
from trainer.methods.filters import class_filter, literal_filter
from trainer.methods.grid import choose_cut, choose_per_class, components_for
from trainer.methods.scaling import CommonScale
from trainer.methods.svm import CalibratedSVM
from trainer.methods.trials import make_splits

Method = Literal["pfcm-abc-svm", "pca-svm"]
METHODS: tuple[Method, ...] = get_args(Method)

_FEWEST_ROWS = 3  # of a class: one for each fold


class Details(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a fit chose and why, as plain data. Dictionaries are keyed by class."""

    method: Method
    C: dict[str, float]
    gamma: dict[str, float]
    support_vectors: int
    rows: dict[str, int]
    fitted_rows: int  # after the filter and any thinning
    validation_accuracy: float  # out of fold, on unfiltered rows; the search saw these folds too
    removed: dict[str, int] = {}  # by PFCM
    convergence: list[float] = []  # the colony's best cost at the start and after each iteration
    contributions: list[float] = []  # each principal component's share of the variance
    components: int | None = None  # how many were kept
    cut_accuracy: dict[int, float] = {}  # cross-validated, for each number of components tried


@dataclass(frozen=True)
class Fitted:
    pipeline: Pipeline
    details: Details


def fit_method(
    method: Method,
    rows: ArrayLike,
    labels: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    seed: int,
    scale: Literal["common", "per-column"] = "common",
    kept_share: float | Literal["literal"] = 0.9,
    variance_cut: float | None = None,
    support_budget: int | None = 3000,
    search_rows: int = 1000,
    largest_gamma: float = 100.0,
) -> Fitted:
    """Fit one of the two methods. The pipeline's `classes_` are the labels in sorted order.

    groups: each row's run. Cross-validation keeps a run whole.
    scale: "common" keeps the columns' proportions, for whitened features. "per-column" is for raw signals:
        [−1, 1] as in the PEMFC paper's mapminmax, or [0, 1] as in the SOFC paper.
    kept_share: the least that PFCM keeps of each class in each run, or the paper's literal filter.
    variance_cut: the share of variance that PCA keeps; None chooses it by cross-validation.
    support_budget: rows are thinned so as to give no more than about this many support vectors.
    search_rows: what each fold of the search learns from. The search's time grows with its square.
    largest_gamma: the narrowest kernel that the bee colony may try.
    """
    if method not in METHODS:
        raise InputError(f"there is no method {method!r}; choose {' or '.join(METHODS)}")
    rows, labels = np.asarray(rows, float), np.asarray(labels)
    classes, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    names = [str(name) for name in classes]
    _check(rows, dict(zip(names, counts.tolist(), strict=True)))
    span = (-1, 1) if method == "pfcm-abc-svm" else (0, 1)
    scaler = CommonScale() if scale == "common" else MinMaxScaler(span)
    steps = [("scale", scaler)]
    rows = np.asarray(scaler.fit_transform(rows), float)

    notes: dict[str, Any]
    trusted = None
    if method == "pfcm-abc-svm":
        if kept_share == "literal":
            trusted = literal_filter(rows, len(classes), seed=seed)
        else:
            trusted = class_filter(rows, codes, groups, kept_share=kept_share, seed=seed)
        search = BeeColonySearch(
            gamma_range=(0.01, largest_gamma), max_rows=search_rows, refit=False, random_state=seed
        )
        best = search.fit(rows, codes, groups, trusted).best_params_
        C, gamma = [best["C"]] * len(classes), [best["gamma"]] * len(classes)
        removed = np.bincount(codes[~trusted], minlength=len(classes)).tolist()
        notes = {"removed": dict(zip(names, removed, strict=True)), "convergence": search.convergence_}
    else:
        splits = make_splits(codes, groups, max_rows=search_rows, seed=seed)
        whole = PCA(svd_solver="covariance_eigh").fit(rows)
        contributions = whole.explained_variance_ratio_
        if variance_cut is None:
            components, cuts = choose_cut(whole.transform(rows), contributions, codes, splits)
        else:
            components, cuts = components_for(contributions, variance_cut), []
        pca = PCA(components, svd_solver="covariance_eigh")
        steps.append(("pca", pca))
        rows = np.asarray(pca.fit_transform(rows), float)
        C, gamma = choose_per_class(rows, codes, splits)
        notes = {
            "contributions": contributions.tolist(),
            "components": components,
            "cut_accuracy": {cut.components: cut.accuracy for cut in cuts},
        }

    svm = CalibratedSVM(C, gamma, support_budget=support_budget, random_state=seed)
    svm.fit(rows, labels, groups, trusted)
    details = Details(
        method=method,
        C=dict(zip(names, C, strict=True)),
        gamma=dict(zip(names, gamma, strict=True)),
        support_vectors=svm.support_count_,
        rows=dict(zip(names, counts.tolist(), strict=True)),
        fitted_rows=svm.fitted_rows_,
        validation_accuracy=svm.validation_accuracy_,
        **notes,
    )
    return Fitted(Pipeline([*steps, ("svm", svm)]), details)


def _check(rows: Floats, counts: dict[str, int]) -> None:
    if len(counts) < 2:
        raise InputError(f"a classifier needs two classes or more, and the labels give only {list(counts)}")
    for name, count in counts.items():
        if count < _FEWEST_ROWS:
            raise InputError(
                f"the class {name!r} has only {count} training rows; label a longer stretch of it"
            )
    if not np.isfinite(rows).all():
        raise InputError("the training rows hold missing or infinite values; leave those rows out")
    if not np.ptp(rows, axis=0).any():
        raise InputError(
            "every training row is the same, so nothing tells the classes apart; check the signals"
        )
