"""Adapts a model to one unit from a healthy recording, or says why that recording will not do."""

import numpy as np

from agent.core.recording import Recording
from fcwatch.arrays import Floats
from fcwatch.errors import InputError
from fcwatch.features.learning import fit_correction, running_stretches, sensor_limits
from fcwatch.features.pieces import all_blocks
from fcwatch.features.recipe import Calibration, SensorLimits
from fcwatch.features.sensors import NEVER
from fcwatch.features.timeline import on_grid
from fcwatch.model import Model
from fcwatch.profile import HEALTHY, LOW_WATER_TO_CARBON

_LEAST_WINDOWS = 40
_LEAST_SPAN = 0.3  # of the trained range of the input that moves most
_FARTHEST_UNIT = 3.0  # root mean square, in spreads of the healthy units seen in training


def calibrate_model(model: Model, name: str, times: Floats, values: Floats) -> Calibration:
    profile, card, extractor = model.profile, model.card, model.network.extractor
    if card.recipe.kind == "raw":
        raise InputError("a model of raw samples has no baseline to calibrate; train one without --raw")
    window = profile.window_hops * profile.hop_seconds
    limits = _sensor_limits(model, values)
    unchanged = Calibration(extractor.new_memory()["correction"][0].tolist(), limits, name, 0)
    grid = on_grid(profile, times, values)
    stretches = [all_blocks(extractor, readings, extractor.new_memory(unchanged)) for readings, _ in grid]
    seconds = float(sum((part.weights > 0).sum() for part in stretches) * profile.hop_seconds)
    if seconds < _LEAST_WINDOWS * window:
        raise InputError(
            f"{name}: too short: it has {seconds:g} s of a running plant with working sensors; "
            f"record at least {_LEAST_WINDOWS * window:g} s"
        )
    inputs = np.concatenate([part.variables[part.weights > 0] for part in stretches])[
        :, : len(extractor.inputs)
    ]
    if inputs.size:
        low, high = np.quantile(inputs, [0.01, 0.99], axis=0)
        if (span := (high - low).max() / 2) < _LEAST_SPAN:
            raise InputError(
                f"{name}: too little load is covered: {span:.0%} of the trained range; "
                f"record while the load moves over at least {_LEAST_SPAN:.0%} of it"
            )
    correction, offset = fit_correction(extractor, stretches)
    calibration = Calibration(correction.tolist(), limits, name, seconds)

    if card.unit_precision is None:
        named = [
            alarm
            for alarm in _alarms(Model(model.network, unchanged, ""), times, values)
            if alarm in card.classes
        ]
        if named:
            raise InputError(f"{name}: the unit looks faulty ({named[0]}); record it while it is healthy")
    elif offset @ np.array(card.unit_precision) @ offset > _FARTHEST_UNIT**2 * len(offset):
        worst = list(profile.signals)[extractor.outputs[extractor.blame(offset[None]).argmax()]]
        raise InputError(
            f"{name}: further from the model than any healthy unit in training, most of all in {worst}: "
            "the unit is faulty, a signal has another unit of measure, or this plant needs its own model "
            "(fcwatch train)"
        )
    if alarms := _alarms(Model(model.network, calibration, ""), times, values):
        raise InputError(
            f"{name}: not {HEALTHY} throughout: even once calibrated, it raises {alarms[0]}; "
            "cut that part out, or record it again"
        )
    return calibration


def _sensor_limits(model: Model, values: Floats) -> SensorLimits:
    """The model's limits, widened for this unit's noisier or coarser sensors, but not for a dead one."""
    trained = model.card.recipe.sensors
    stretches = running_stretches(model.profile, values, np.ones(len(values), dtype=np.bool_))
    if not stretches:
        return trained
    own = sensor_limits(model.profile, stretches)
    alive = np.array(own.jump) < NEVER
    return SensorLimits(
        np.maximum(trained.jump, own.jump * alive).tolist(),
        np.maximum(trained.stuck, own.stuck * alive).tolist(),
        np.maximum(trained.leap, own.leap * alive).tolist(),
    )


def _alarms(model: Model, times: Floats, values: Floats) -> list[str]:
    findings = Recording(model).feed(times, values).findings
    return [finding.alarm for finding in findings if finding.active and finding.alarm != LOW_WATER_TO_CARBON]
