"""Steps the plant from sample to sample.

The hydrogen valve's mode is as fast as -340/s, far beyond what a 10 Hz sensor sees, so stability limits the
step before accuracy does. The method is a second-order Runge-Kutta with a third stage spent on stability:
it holds up to -400/s with 24 evaluations a sample, where the classical method takes 60.
"""

from collections.abc import Sequence

import numpy as np

from fcwatch.arrays import Floats
from simulator_bridge.pemfc.load import feed_forward
from simulator_bridge.pemfc.parameters import Parameters
from simulator_bridge.pemfc.plant import Plant
from simulator_bridge.pemfc.quantity import ON_ARRAYS, ON_FLOATS, Maths, Quantity
from simulator_bridge.pemfc.scenario import PERIOD

STEPS_PER_SAMPLE = 8
STEP = PERIOD / STEPS_PER_SAMPLE
STAGES = (0.15 * STEP, 0.5 * STEP, STEP)  # amplification 1 + z + z²/2 + 0.075·z³, stable for z > -5
ARRAYS_PAY_FROM = 16  # units


def integrate(states: Floats, parameters: Floats, currents: Floats) -> Floats:
    """The states at the start of each sample and at the end of the last: [samples + 1, 9, units].

    Takes states [9, units], parameters [samples, fields, units] and currents [samples, steps, units].
    """
    units = states.shape[-1]
    if units >= ARRAYS_PAY_FROM:
        return _trajectory(list(states), list(parameters), list(currents), ON_ARRAYS)
    alone = [
        _trajectory(states[:, u].tolist(), parameters[..., u].tolist(), currents[..., u].tolist(), ON_FLOATS)
        for u in range(units)
    ]
    return np.stack(alone, axis=-1)


def _trajectory(
    state: Sequence[Quantity],
    parameters: Sequence[Sequence[float] | Floats],
    currents: Sequence[Sequence[float] | Floats],
    maths: Maths,
) -> Floats:
    trajectory = [state]
    for unit, steps in zip(parameters, currents, strict=True):
        rates = Plant(Parameters(*unit), maths).rates
        for current in steps:
            voltage = feed_forward(current, maths)
            stage = state
            for reach in STAGES:
                stage = [x + reach * rate for x, rate in zip(state, rates(stage, current, voltage))]  # noqa: B905
            state = stage
        trajectory.append(state)
    return np.array(trajectory)
