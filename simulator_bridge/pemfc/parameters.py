"""Physical constants, and the parameters that differ between units, drift or change with a fault.

Units are SI and pressures absolute, except for the membrane's lengths, which are in cm.
"""

from typing import NamedTuple

from simulator_bridge.pemfc.quantity import Quantity

FARADAY = 96485.0  # C/mol
R_MOLAR = 8.3145  # J/(mol·K)
R_AIR, R_O2, R_N2, R_VAPOUR, R_H2 = 286.9, 259.8, 296.8, 461.5, 4124.3  # J/(kg·K)
M_AIR, M_O2, M_VAPOUR, M_H2 = 0.02884, 0.032, 0.01802, 0.002016  # kg/mol
GAMMA = 1.4
CP_AIR = 1004.0  # J/(kg·K)
AIR_DENSITY = 1.23  # kg/m³
OXYGEN_SHARE = 0.23301  # of dry air, by mass
AMBIENT_HUMIDITY = 0.5

CELLS = 381
WHEEL_DIAMETER = 0.2286  # m
MEMBRANE_SITES = 0.002 / 1.1  # mol/cm³: dry density over equivalent weight
ANODE_PRESSURE_RATIO = 0.94  # the hydrogen valve's set-point, as a share of the supply manifold's pressure


class Parameters(NamedTuple):
    """The defaults are the nominal unit."""

    k_v: Quantity = 0.0153  # motor back-EMF, V·s/rad
    k_t: Quantity = 0.0225  # motor torque, N·m/A
    r_cm: Quantity = 1.2  # motor winding, Ω
    eta_cm: Quantity = 0.98  # motor efficiency
    inertia: Quantity = 5e-5  # motor and wheel, kg·m²
    eta_cp: Quantity = 0.80  # compressor efficiency; the original's look-up table is not public
    v_sm: Quantity = 0.02  # supply manifold, m³
    v_ca: Quantity = 0.01  # cathode, m³
    v_rm: Quantity = 0.005  # return manifold, m³
    v_an: Quantity = 0.005  # anode, m³
    k_sm: Quantity = 0.36293e-5  # supply manifold outlet, kg/(s·Pa)
    k_ca: Quantity = 0.21773e-5  # cathode outlet, kg/(s·Pa)
    k_an: Quantity = 2.1e-6  # hydrogen valve gain, kg/(s·Pa)
    throttle: Quantity = 0.0124 * 0.002  # discharge coefficient times area, m²
    area: Quantity = 280.0  # of a cell, cm²
    thickness: Quantity = 0.01275  # of the membrane, cm
    t_st: Quantity = 353.15  # stack, K
    t_atm: Quantity = 298.15  # K
    p_atm: Quantity = 101325.0  # Pa
