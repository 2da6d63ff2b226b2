"""Knowing when a row is unlike the training data, and the ONNX nodes that say so.

Each class is described by a few Gaussians. A row's novelty for a class is its Mahalanobis distance to
the nearest of them, over the distance within which nearly all of the class's own rows lie.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from fcwatch.arrays import Floats, Ints, Labels
from fcwatch.profile import HEALTHY

_MOST_GAUSSIANS = 6
_MOST_ROWS = 6000
_ROWS_A_FEATURE = 20  # for each Gaussian


@dataclass(frozen=True)
class Envelopes:
    centres: Floats
    """[class, Gaussian, feature]"""
    roots: Floats
    """[class, Gaussian, feature, feature]: maps a row's offset from the centre to unit length at the edge."""


def fit_envelopes(rows: Floats, labels: Labels, classes: Sequence[str], seed: int) -> Envelopes:
    blur = 0.2 * rows[labels == HEALTHY].std(axis=0) + 1e-3 * rows.std(axis=0) + 1e-9  # the least spread
    width = rows.shape[1]
    counts = [
        np.clip((labels == name).sum() // (_ROWS_A_FEATURE * width), 1, _MOST_GAUSSIANS) for name in classes
    ]
    centres, roots = [], []
    for name, count in zip(classes, counts, strict=True):
        own = np.random.default_rng(seed).permutation(rows[labels == name])[:_MOST_ROWS] / blur
        mixture = GaussianMixture(count, reg_covar=1.0, max_iter=25, random_state=seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            mixture.fit(own)
        root = mixture.precisions_cholesky_
        distance = np.linalg.norm((own - mixture.means_[:, None]) @ root, axis=2).min(axis=0)
        edge = max(np.quantile(distance, 0.99), 1.0)
        repeated = np.arange(max(counts)) % count  # every class takes the same room in the graph
        centres.append(mixture.means_[repeated] * blur)
        roots.append(root[repeated] / blur[:, None] / edge)
    return Envelopes(np.array(centres), np.array(roots))


def add_novelty(model: onnx.ModelProto, envelopes: Envelopes, classified: Ints, described: Ints) -> None:
    """Give a classifier's graph its `novelty` output. Each part reads its own columns of the features."""
    classes, gaussians, width = envelopes.centres.shape
    middle = envelopes.centres.mean(axis=(0, 1))  # centred first, for single precision
    constants = {
        "novelty_middle": middle,
        "novelty_roots": envelopes.roots.transpose(2, 0, 1, 3).reshape(width, -1),
        "novelty_shift": -((envelopes.centres - middle)[:, :, None] @ envelopes.roots).ravel(),
    }
    graph = model.graph
    graph.initializer.extend(
        numpy_helper.from_array(value.astype(np.float32), name) for name, value in constants.items()
    )
    graph.initializer.append(
        numpy_helper.from_array(np.array([-1, classes, gaussians, width]), "novelty_shape")
    )
    graph.input[0].type.tensor_type.shape.dim[1].dim_value = int(classified[-1]) + 1
    for node in graph.node:
        node.input[:] = ["classified" if name == "features" else name for name in node.input]
    for name, columns in (("classified", classified), ("described", described)):
        graph.initializer.append(numpy_helper.from_array(columns, f"{name}_columns"))
        graph.node.insert(0, helper.make_node("Gather", ["features", f"{name}_columns"], [name], axis=1))
    graph.node.extend(
        [
            helper.make_node("Sub", ["described", "novelty_middle"], ["novelty_centred"]),
            helper.make_node("Gemm", ["novelty_centred", "novelty_roots", "novelty_shift"], ["novelty_flat"]),
            helper.make_node("Reshape", ["novelty_flat", "novelty_shape"], ["novelty_offsets"]),
            helper.make_node("ReduceL2", ["novelty_offsets"], ["novelty_distances"], axes=[3], keepdims=0),
            helper.make_node("ReduceMin", ["novelty_distances"], ["novelty"], axes=[2], keepdims=0),
        ]
    )
    graph.output.append(helper.make_tensor_value_info("novelty", TensorProto.FLOAT, [None, classes]))
