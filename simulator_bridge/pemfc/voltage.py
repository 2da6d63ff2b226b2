"""The cell's polarisation curve (Pukrushpan 2003, equations 3.18 and 3.21)."""

import numpy as np

from simulator_bridge.pemfc.parameters import Parameters
from simulator_bridge.pemfc.plant import saturation_pressure
from simulator_bridge.pemfc.quantity import ON_ARRAYS, Quantity

BAR = 1e5  # Pa; the fit is in bar
ATMOSPHERE = 1.01325  # bar
MEMBRANE_WATER_CONTENT = 14  # fully humidified, as in the published linear model
LIMITING_DENSITY = 2.2  # A/cm²


def cell_voltage(
    unit: Parameters, current: Quantity, p_h2: Quantity, p_o2: Quantity, p_ca: Quantity
) -> Quantity:
    """The Nernst voltage less the activation, ohmic and concentration losses. Pressures are in Pa."""
    t = unit.t_st
    density = current / unit.area  # A/cm²
    p_h2, p_o2, p_ca = p_h2 / BAR, p_o2 / BAR, p_ca / BAR
    p_sat = saturation_pressure(t, ON_ARRAYS) / BAR
    z = p_o2 / 0.1173 + p_sat
    dry = (p_ca - p_sat) / ATMOSPHERE

    warming = 8.5e-4 * (t - 298.15)
    nernst = 1.229 - warming + 4.308e-5 * t * (np.log(p_h2 / ATMOSPHERE) + np.log(p_o2 / ATMOSPHERE) / 2)
    v_0 = 0.279 - warming + 4.308e-5 * t * (np.log(dry) + np.log(0.1173 * dry) / 2)
    v_a = (-1.618e-5 * t + 1.618e-2) * z**2 + (1.8e-4 * t - 0.166) * z + (-5.8e-4 * t + 0.5736)
    activation = v_0 + v_a * (1 - np.exp(-10 * density))

    conductivity = (0.005139 * MEMBRANE_WATER_CONTENT - 0.00326) * np.exp(350 * (1 / 303 - 1 / t))  # S/cm
    ohmic = density * unit.thickness / conductivity

    c_2 = np.where(
        z < 2 * ATMOSPHERE,
        (7.16e-4 * t - 0.622) * z + (-1.45e-3 * t + 1.68),
        (8.66e-5 * t - 0.068) * z + (-1.6e-4 * t + 0.54),
    )
    concentration = density * (c_2 * density / LIMITING_DENSITY) ** 2
    voltage: Quantity = np.maximum(nernst - activation - ohmic - concentration, 0.0)
    return voltage
