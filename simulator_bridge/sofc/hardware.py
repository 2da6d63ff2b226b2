"""The parameters of one unit, and the solid parts that store its heat."""

from typing import NamedTuple

import numpy as np

from simulator_bridge.sofc.maths import Value

SPREAD = 0.02
"""Each parameter of a unit lies within this fraction of the nominal one."""


class Hardware(NamedTuple):
    """Chosen to give a 1 kW system its usual temperatures; none is measured on a rig."""

    reformer_mass: Value = 350.0  # J/K, each zone
    reformer_loss: Value = 0.04  # W/K to the room, each zone
    reformer_transfer: Value = 0.45  # W/K from the flue gas, each zone
    catalyst: Value = 4.0e-4  # mol/s, a zone's rate constant at 517 °C
    preheater_mass: Value = 400.0  # J/K, each section of the exhaust-air exchanger
    preheater_loss: Value = 0.02  # W/K
    preheater_transfer: Value = 60.0  # W/K, each side
    equaliser_mass: Value = 300.0  # J/K, the fuel-air exchanger
    equaliser_loss: Value = 0.03  # W/K
    equaliser_transfer: Value = 1.5  # W/K, each side
    stack_mass: Value = 4000.0  # J/K
    stack_loss: Value = 0.16  # W/K
    cell_resistance: Value = 3.0e-3  # Ω at 750 °C
    burner_mass: Value = 90.0  # J/K, each slice of the tail-gas burner
    burner_loss: Value = 0.015  # W/K


def draw_hardware(unit_seed: int | None) -> Hardware:
    if unit_seed is None:
        return Hardware()
    factors = np.random.default_rng([unit_seed, 0]).uniform(1 - SPREAD, 1 + SPREAD, len(Hardware._fields))
    return Hardware(*(factors * Hardware()).tolist())


class Solid:
    """A lump of metal or ceramic at one temperature."""

    __slots__ = ("loss", "mass", "temperature")

    def __init__(self, mass: Value, loss: Value) -> None:
        self.mass = mass  # J/K
        self.loss = loss  # W/K
        self.temperature: Value = 25.0  # °C

    def heat(self, power: Value, room: Value) -> None:
        """Take in `power` W for one second, less what leaks to the room."""
        self.temperature = self.temperature + (power - self.loss * (self.temperature - room)) / self.mass
