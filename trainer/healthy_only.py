"""The model of a plant for which there is only healthy data: it can say `anomaly`, and name the signals."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from fcwatch.arrays import Floats
from fcwatch.features.recipe import SensorLimits
from fcwatch.profile import AlarmSettings, Profile

# These were chosen on two measured data sets; docs/train.md says how, and how far they carry.
_THRESHOLD = 3.6  # allowances
RELEASE = 0.75  # the share of the threshold below which the alarm clears
_HOLD = 3  # windows; one wild reading stays in view for one
_LARGEST_DRIFT = 0.9  # caps the autocorrelation, so that even a wandering signal is watched
_FARTHEST_HEALTHY = 3  # allowances, for all but one in a thousand of the windows in training
_SENSOR_MARGIN = 2
_OPSET = 17


def allowances(blocks: Floats, windows: list[Floats], spreads: list[Floats]) -> list[Floats]:
    """For each window, the unit in which each output's straying is measured.

    That is its spread, and more where it wanders slowly, as training has then seen only part of its range.
    Neither an excursion that training saw, nor one count of a coarse sensor, is enough for an alarm.
    """
    centred = blocks - blocks.mean(axis=0)
    correlation = (centred[1:] * centred[:-1]).sum(axis=0) / ((centred**2).sum(axis=0) + 1e-300)
    steps = np.abs(np.diff(blocks, axis=0))
    count = np.nan_to_num(steps.min(axis=0, where=steps > 0, initial=np.inf), posinf=0)
    return [
        np.maximum(
            spread / (1 - correlation.clip(0, _LARGEST_DRIFT)),
            np.maximum(np.quantile(np.abs(means), 0.999, axis=0), count) / _FARTHEST_HEALTHY,
        )
        for means, spread in zip(windows, spreads, strict=True)
    ]


def widened(limits: SensorLimits) -> SensorLimits:
    """Training saw no fault, in which a sound sensor may jump further, or rest longer, than in health."""
    return SensorLimits(
        [_SENSOR_MARGIN * jump for jump in limits.jump],
        [_SENSOR_MARGIN * hops for hops in limits.stuck],
        [_SENSOR_MARGIN * leap for leap in limits.leap],
    )


def anomaly_settings(profile: Profile) -> AlarmSettings:
    hold = _HOLD * profile.window_hops * profile.hop_seconds
    return AlarmSettings(raise_after=hold, clear_after=hold, threshold=_THRESHOLD)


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
