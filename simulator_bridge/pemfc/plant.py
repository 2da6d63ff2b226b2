"""The nine-state model: compressor and motor, two manifolds, cathode, anode and membrane.

After J. T. Pukrushpan, "Modeling and Control of Fuel Cell Systems and Fuel Processors" (2003), in its
symbols: p pressure (Pa), m mass (kg), w mass flow (kg/s), t temperature (K); cp compressor, cm its motor,
sm supply manifold, ca cathode, rm return manifold, an anode, st stack. The guards are ours: they keep the
equations finite in a stop or under a severe fault, where the original was never meant to run.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from simulator_bridge.pemfc.parameters import (
    AIR_DENSITY,
    AMBIENT_HUMIDITY,
    ANODE_PRESSURE_RATIO,
    CELLS,
    CP_AIR,
    FARADAY,
    GAMMA,
    M_AIR,
    M_H2,
    M_O2,
    M_VAPOUR,
    MEMBRANE_SITES,
    OXYGEN_SHARE,
    R_AIR,
    R_H2,
    R_MOLAR,
    R_N2,
    R_O2,
    R_VAPOUR,
    WHEEL_DIAMETER,
    Parameters,
)
from simulator_bridge.pemfc.quantity import Maths, Quantity

CHOKED_RATIO = 0.5283
MAP_TOP_MACH = 3.4  # guard: the map's polynomials collapse beyond 100 krpm
MAP_LEAST_TIP_SPEED = 40.0  # m/s; guard: the head is divided by its square
LAMINAR_DROP = 100.0  # Pa; guard: the nozzle's square root is infinitely steep at no drop
STARVED_OXYGEN = 5e-5  # kg; guard: a cathode cannot consume oxygen that it does not hold
HELD_WATER = 0.01  # kg; more drains from the cathode in about a second, and changes no pressure


class State(NamedTuple):
    """The defaults are the steady state at 191 A and 164 V."""

    m_o2: Quantity = 2.208e-3
    m_h2: Quantity = 0.6032e-3
    m_n2: Quantity = 13.73e-3
    speed: Quantity = 8453.6  # rad/s
    p_sm: Quantity = 226865.0
    m_sm: Quantity = 40.07e-3
    m_water_an: Quantity = 1.112e-3
    p_rm: Quantity = 184960.0
    m_water_ca: Quantity = 4e-3


def saturation_pressure(temperature: Quantity, maths: Maths) -> Quantity:
    """Buck's formula, in Pa."""
    celsius = temperature - 273.15
    return 611.21 * maths.exp((18.678 - celsius / 234.5) * celsius / (257.14 + celsius))


def water_content(activity: Quantity) -> Quantity:
    """Water molecules for each of the membrane's acid sites (λ), at a vapour activity of up to 1."""
    return 0.043 + activity * (17.81 + activity * (-39.85 + activity * 36.0))


class Plant:
    """The equations for one set of parameters, with the terms that depend only on those worked out once."""

    def __init__(self, unit: Parameters, maths: Maths) -> None:
        self.unit = unit
        self.exp, _, self.sqrt, self.min, self.max = maths
        self.p_sat = saturation_pressure(unit.t_st, maths)

        root_theta = maths.sqrt(unit.t_atm / 288)
        self.tip_radius = WHEEL_DIAMETER / 2 / root_theta
        self.sound_speed = maths.sqrt(GAMMA * R_AIR * unit.t_atm)
        wheel_area = math.pi / 4 * WHEEL_DIAMETER**2
        self.swept_mass = AIR_DENSITY * wheel_area * self.tip_radius * (unit.p_atm / 101325) / root_theta
        self.torque_per_amp = unit.eta_cm * unit.k_t

        p_vapour = AMBIENT_HUMIDITY * saturation_pressure(unit.t_atm, maths)
        self.dry_share = 1 / (1 + M_VAPOUR / M_AIR * p_vapour / (unit.p_atm - p_vapour))
        self.humidifier_gain = M_VAPOUR / M_AIR * self.p_sat / (1 - p_vapour / unit.p_atm)
        self.nozzle = unit.throttle * maths.sqrt(2 * GAMMA / (GAMMA - 1) / (R_MOLAR * unit.t_st))
        self.p_laminar = unit.p_atm + LAMINAR_DROP

        # Partial pressure for each kilogram held: the ideal gas law.
        self.o2_gain = R_O2 * unit.t_st / unit.v_ca
        self.n2_gain = R_N2 * unit.t_st / unit.v_ca
        self.h2_gain = R_H2 * unit.t_st / unit.v_an
        self.vapour_gain_ca = R_VAPOUR * unit.t_st / unit.v_ca
        self.vapour_gain_an = R_VAPOUR * unit.t_st / unit.v_an
        self.sm_gain = GAMMA * R_AIR / unit.v_sm
        self.rm_gain = R_AIR * unit.t_st / unit.v_rm
        self.feed_vapour = M_VAPOUR / M_H2 * self.p_sat

        diffusivity = 1.25e-6 * maths.exp(2416 * (1 / 303 - 1 / unit.t_st))  # cm²/s
        self.permeance = CELLS * unit.area * diffusivity * MEMBRANE_SITES / unit.thickness  # mol/s

    def compressor(self, speed: Quantity, p_sm: Quantity) -> tuple[Quantity, Quantity, Quantity]:
        """Flow, outlet temperature and load torque, from the Jensen-Kristensen map."""
        unit = self.unit
        tip_speed = self.max(self.tip_radius * speed, MAP_LEAST_TIP_SPEED)
        mach = self.min(tip_speed / self.sound_speed, MAP_TOP_MACH)
        ideal_rise = unit.t_atm * ((p_sm / unit.p_atm) ** ((GAMMA - 1) / GAMMA) - 1.0)
        head = 2 * CP_AIR * ideal_rise / (tip_speed * tip_speed)
        phi_max = 2.21195e-3 + mach * (
            -4.63685e-5 + mach * (-5.36235e-4 + mach * (2.70399e-4 - mach * 3.69906e-5))
        )
        beta = 2.44419 + mach * (-1.34837 + mach * 1.76567)
        head_max = 0.43331 + mach * (
            -0.68344 + mach * (0.80121 + mach * (-0.42937 + mach * (0.10581 - mach * 9.78755e-3)))
        )
        # Guard: past its greatest head the compressor delivers nothing; it does not flow backwards.
        phi = phi_max * (1.0 - self.exp(beta * self.min(head / head_max - 1.0, 0.0)))
        mass_per_radian = phi * self.swept_mass
        rise = ideal_rise / unit.eta_cp
        return mass_per_radian * speed, unit.t_atm + rise, CP_AIR * rise * mass_per_radian

    def motor_current(self, voltage: Quantity, speed: Quantity) -> Quantity:
        return (voltage - self.unit.k_v * speed) / self.unit.r_cm

    def cathode(self, m_o2: Quantity, m_n2: Quantity, m_water: Quantity) -> tuple[Quantity, Quantity]:
        """Total and vapour pressure. Water beyond saturation is liquid."""
        p_vapour = self.min(m_water * self.vapour_gain_ca, self.p_sat)
        return m_o2 * self.o2_gain + m_n2 * self.n2_gain + p_vapour, p_vapour

    def anode(self, m_h2: Quantity, m_water: Quantity) -> tuple[Quantity, Quantity]:
        """Total and vapour pressure."""
        p_vapour = self.min(m_water * self.vapour_gain_an, self.p_sat)
        return m_h2 * self.h2_gain + p_vapour, p_vapour

    def exhaust(self, p_rm: Quantity) -> Quantity:
        """Flow through the return manifold's nozzle, choked or not."""
        p_upstream = self.max(p_rm, self.p_laminar)
        ratio = self.max(self.unit.p_atm / p_upstream, CHOKED_RATIO)
        density_ratio = ratio ** (1 / GAMMA)
        flow = self.nozzle * p_upstream * self.sqrt(density_ratio * (density_ratio - ratio))
        return flow * self.min((p_rm - self.unit.p_atm) / LAMINAR_DROP, 1.0)

    def membrane(self, protons: Quantity, p_vapour_an: Quantity, p_vapour_ca: Quantity) -> Quantity:
        """Water flow towards the cathode: dragged by the protons (mol/s), less what diffuses back."""
        activity_an, activity_ca = p_vapour_an / self.p_sat, p_vapour_ca / self.p_sat
        content = water_content((activity_an + activity_ca) * 0.5)
        drag = content * (0.05 + 0.0029 * content)
        gradient = water_content(activity_ca) - water_content(activity_an)
        return M_VAPOUR * (drag * protons - self.permeance * gradient)

    def rates(self, state: Sequence[Quantity], current: Quantity, voltage: Quantity) -> tuple[Quantity, ...]:
        """The time derivative of each field of `State`, at a stack current and a compressor voltage."""
        m_o2, m_h2, m_n2, speed, p_sm, m_sm, m_water_an, p_rm, m_water_ca = state
        unit = self.unit
        protons = current * (CELLS / FARADAY)
        p_ca, p_vapour_ca = self.cathode(m_o2, m_n2, m_water_ca)
        p_an, p_vapour_an = self.anode(m_h2, m_water_an)
        w_membrane = self.membrane(protons, p_vapour_an, p_vapour_ca)

        w_cp, t_cp, load_torque = self.compressor(speed, p_sm)
        motor_torque = self.torque_per_amp * self.motor_current(voltage, speed)

        # The cooler and humidifier are static: air enters the cathode saturated, at the stack's temperature.
        t_sm = p_sm * unit.v_sm / (R_AIR * m_sm)
        w_sm = unit.k_sm * (p_sm - p_ca)
        w_dry_air = w_sm * self.dry_share
        w_vapour_in = w_dry_air * self.humidifier_gain / p_sm

        m_vapour_ca = p_vapour_ca / self.vapour_gain_ca
        w_out = unit.k_ca * (p_ca - p_rm)
        turnover = w_out / (m_o2 + m_n2 + m_vapour_ca)  # 1/s
        w_o2_used = M_O2 / 4 * protons * self.min(m_o2 / STARVED_OXYGEN, 1.0)
        w_drained = self.max(m_water_ca - HELD_WATER, 0.0)

        # The anode is dead-ended, and its valve feeds saturated hydrogen.
        w_an = self.max(unit.k_an * (ANODE_PRESSURE_RATIO * p_sm - p_an), 0.0)
        w_h2 = w_an / (1.0 + self.feed_vapour / (p_an - self.p_sat))

        return (
            OXYGEN_SHARE * w_dry_air - turnover * m_o2 - w_o2_used,
            w_h2 - M_H2 / 2 * protons,
            (1 - OXYGEN_SHARE) * w_dry_air - turnover * m_n2,
            (motor_torque - load_torque) / unit.inertia,
            self.sm_gain * (w_cp * t_cp - w_sm * t_sm),
            w_cp - w_sm,
            w_an - w_h2 - w_membrane,
            self.rm_gain * (w_out - self.exhaust(p_rm)),
            w_vapour_in - turnover * m_vapour_ca + M_VAPOUR / 2 * protons + w_membrane - w_drained,
        )
