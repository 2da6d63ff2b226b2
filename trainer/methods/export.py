"""Writes a fitted pipeline as an ONNX graph, and refuses one that disagrees with scikit-learn.

skl2onnx would emit the `SVMClassifier` operator, which walks the support vectors one row at a time. The
converter here writes the same sums as Gemm, Exp, Gemm, which onnxruntime runs on whole batches.
"""

import math
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from skl2onnx import convert_sklearn, update_registered_converter
from skl2onnx.common.data_types import FloatTensorType, Int64TensorType
from sklearn.pipeline import Pipeline

from fcwatch.errors import OperationError
from fcwatch.inference import open_session
from trainer.methods.kernel import LOWEST_EXPONENT, exponent_factors
from trainer.methods.scaling import CommonScale
from trainer.methods.svm import CalibratedSVM

OPSET = 17
_LABEL_TOLERANCE = 1e-4  # of the rows: float32 may tip one that lies on a boundary
_TOSS_UP = 0.005  # of probability; where classes overlap, many rows are this close, and either label will do
_PROBABILITY_TOLERANCE = 0.02
_BATCH = 1024


def export(pipeline: Pipeline, check_rows: ArrayLike) -> onnx.ModelProto:
    """The graph from `features` (float32 [N, F]) to `label` (int64 [N]) and `probabilities` (float32 [N, C]).

    `label` indexes the pipeline's `classes_`. A row that holds NaN still gets a label: never pass one.
    """
    count = len(pipeline.classes_)
    model: onnx.ModelProto = convert_sklearn(
        pipeline,
        "fcwatch",
        initial_types=[("features", FloatTensorType([None, pipeline.n_features_in_]))],
        final_types=[("label", Int64TensorType([None])), ("probabilities", FloatTensorType([None, count]))],
        target_opset={"": OPSET, "ai.onnx.ml": 3},
    )
    # skl2onnx declares the oldest opset that its nodes allow; whoever adds nodes needs a known one.
    others = [entry for entry in model.opset_import if entry.domain]
    del model.opset_import[:]
    model.opset_import.extend([onnx.helper.make_opsetid("", OPSET), *others])
    onnx.checker.check_model(model)
    check_agreement(model, pipeline, check_rows)
    return model


def check_agreement(model: onnx.ModelProto, pipeline: Pipeline, check_rows: ArrayLike) -> None:
    rows = np.asarray(check_rows, np.float32)
    expected = pipeline.predict_proba(rows.astype(np.float64))
    session = open_session(model.SerializeToString())
    batches = [
        session.run(["label", "probabilities"], {"features": rows[start : start + _BATCH]})
        for start in range(0, len(rows), _BATCH)
    ]
    labels, probabilities = (np.concatenate(output) for output in zip(*batches, strict=True))
    differing = int((expected[np.arange(len(rows)), labels] < expected.max(axis=1) - _TOSS_UP).sum())
    gap = float(np.abs(probabilities - expected).max())
    if differing > math.ceil(_LABEL_TOLERANCE * len(rows)) or not gap <= _PROBABILITY_TOLERANCE:
        raise OperationError(
            f"the ONNX graph disagrees with scikit-learn ({differing} of {len(rows)} labels; "
            f"probabilities by up to {gap:.3g}), so no model was written; "
            "look for a signal whose changes are tiny beside its value"
        )


class _Writer:
    """Adds nodes to skl2onnx's graph; an array among a node's inputs becomes a constant."""

    def __init__(self, scope: Any, container: Any) -> None:
        self._scope, self._container = scope, container

    def __call__(self, kind: str, *inputs: Any, out: str | None = None, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        out = out or self._scope.get_unique_variable_name(f"svm_{kind.lower()}")
        self._container.add_node(
            kind, names, [out], name=self._scope.get_unique_operator_name(kind), **attributes
        )
        return out

    def _constant(self, value: ArrayLike) -> str:
        name: str = self._scope.get_unique_variable_name("svm_constant")
        array = np.asarray(value)
        tensor = onnx.numpy_helper.from_array(array if array.dtype == np.int64 else array.astype(np.float32))
        self._container.add_initializer(name, tensor.data_type, array.shape, tensor)
        return name


def _convert_svm(scope: Any, operator: Any, container: Any) -> None:
    svm, node = operator.raw_operator, _Writer(scope, container)
    rows = node("Sub", operator.inputs[0].full_name, svm.centre_)
    with_squares = node("Concat", rows, node("ReduceSumSquare", rows, axes=[1]), axis=1)
    lifted = node("Pad", with_squares, np.array([0, 0, 0, 1]), 1.0)
    scores = svm.intercepts_
    for bank in svm.banks_:
        # In the log's order, weights of one sign come in long runs, and float32 loses the sum's last digits.
        order = np.random.default_rng(0).permutation(len(bank.vectors))
        exponents = node("Gemm", lifted, exponent_factors(bank.vectors[order], bank.gamma))
        widest_square = 4 * bank.vectors[:, -2].max()
        if -bank.gamma * widest_square < LOWEST_EXPONENT:
            exponents = node("Clip", exponents, LOWEST_EXPONENT)
        scores = node("Gemm", node("Exp", exponents), bank.weights[order], scores)
    node("ArgMax", scores, out=operator.outputs[0].full_name, axis=1, keepdims=0)
    node("Softmax", scores, out=operator.outputs[1].full_name, axis=1)


def _parse_svm(scope: Any, model: CalibratedSVM, inputs: Any, custom_parsers: Any = None) -> Any:
    operator = scope.declare_local_operator("FcwatchSVM", model)
    operator.inputs = inputs
    operator.outputs.append(scope.declare_local_variable("svm_label", Int64TensorType()))
    operator.outputs.append(scope.declare_local_variable("svm_probabilities", FloatTensorType()))
    return operator.outputs


def _shape_svm(operator: Any) -> None:
    operator.outputs[0].type.shape = [None]
    operator.outputs[1].type.shape = [None, len(operator.raw_operator.classes_)]


def _convert_scale(scope: Any, operator: Any, container: Any) -> None:
    scale, node = operator.raw_operator, _Writer(scope, container)
    centred = node("Sub", operator.inputs[0].full_name, scale.mean_)
    node("Mul", centred, [1 / scale.radius_], out=operator.outputs[0].full_name)


def _shape_scale(operator: Any) -> None:
    operator.outputs[0].type = FloatTensorType(operator.inputs[0].type.shape)


update_registered_converter(
    CalibratedSVM, "FcwatchSVM", _shape_svm, _convert_svm, parser=_parse_svm, options={"zipmap": [False]}
)
update_registered_converter(CommonScale, "FcwatchCommonScale", _shape_scale, _convert_scale)
