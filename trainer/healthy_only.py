"""The model of a plant for which there is only healthy data: it can say `anomaly`, and name the signals."""

import onnx
from onnx import TensorProto, helper

from fcwatch.arrays import Floats
from fcwatch.profile import AlarmSettings, Profile

_THRESHOLD = 5.0  # allowances
RELEASE = 0.5  # the share of the threshold below which the alarm clears
_LARGEST_DRIFT = 0.999  # caps the autocorrelation, and so the allowance for a wandering signal
_OPSET = 17


def allowances(blocks: Floats, spreads: list[Floats]) -> list[Floats]:
    """For each window, how far each output may stray: its spread, and more where it wanders slowly."""
    centred = blocks - blocks.mean(axis=0)
    correlation = (centred[1:] * centred[:-1]).sum(axis=0) / ((centred**2).sum(axis=0) + 1e-300)
    return [spread / (1 - correlation.clip(0, _LARGEST_DRIFT)) for spread in spreads]


def anomaly_settings(profile: Profile) -> AlarmSettings:
    window = profile.window_hops * profile.hop_seconds
    return AlarmSettings(raise_after=window, clear_after=window, threshold=_THRESHOLD)


def healthy_only_graph(width: int) -> onnx.ModelProto:
    """The graph of a model with one class: the novelty is the largest feature, of either sign."""
    nodes = [
        helper.make_node("Abs", ["features"], ["sizes"]),
        helper.make_node("ReduceMax", ["sizes"], ["novelty"], axes=[1]),
        helper.make_node("Softmax", ["novelty"], ["probabilities"], axis=1),
        helper.make_node("ArgMax", ["probabilities"], ["label"], axis=1, keepdims=0),
    ]
    graph = helper.make_graph(
        nodes,
        "healthy_only",
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, [None, width])],
        [
            helper.make_tensor_value_info("label", TensorProto.INT64, [None]),
            helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, [None, 1]),
            helper.make_tensor_value_info("novelty", TensorProto.FLOAT, [None, 1]),
        ],
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", _OPSET)])
