"""Gas streams, in mol/s. A stream's enthalpy in W is `heating + capacity × °C`.

Heat capacities are constant, at their means between 0 and 800 °C. Heating values are the lower ones,
so fully burnt gas at 0 °C has no enthalpy.
"""

from simulator_bridge.sofc.maths import Value

FARADAY = 96485.0  # C/mol
GAS_CONSTANT = 8.314  # J/(mol K)
KELVIN = 273.15
GAS_FLOW = 1 / (22.414 * 60)  # mol/s in 1 L/min at 0 °C and 1 atm
WATER_FLOW = 0.9982 / (18.015 * 60)  # mol/s in 1 mL/min of liquid
OXYGEN_IN_AIR = 0.21

# J/(mol K)
CP_CH4, CP_H2O, CP_H2, CP_CO, CP_CO2, CP_O2, CP_N2 = 55.0, 37.4, 29.5, 30.9, 47.8, 32.5, 30.6
# J/mol
HEATING_CH4, HEATING_H2, HEATING_CO, HEATING_CARBON = 802.3e3, 241.8e3, 283.0e3, 393.5e3


class Fuel:
    """The gas on the anode side."""

    __slots__ = ("capacity", "ch4", "co", "co2", "h2", "h2o", "heating")

    def __init__(self, ch4: Value, h2o: Value, h2: Value = 0.0, co: Value = 0.0, co2: Value = 0.0) -> None:
        self.ch4, self.h2o, self.h2, self.co, self.co2 = ch4, h2o, h2, co, co2
        self.capacity = CP_CH4 * ch4 + CP_H2O * h2o + CP_H2 * h2 + CP_CO * co + CP_CO2 * co2  # W/K
        self.heating = HEATING_CH4 * ch4 + HEATING_H2 * h2 + HEATING_CO * co  # W

    def part(self, share: Value) -> "Fuel":
        return Fuel(self.ch4 * share, self.h2o * share, self.h2 * share, self.co * share, self.co2 * share)


class Air:
    """Air, with the products of whatever has burnt in it."""

    __slots__ = ("capacity", "co2", "h2o", "n2", "o2")

    def __init__(self, o2: Value, n2: Value, h2o: Value = 0.0, co2: Value = 0.0) -> None:
        self.o2, self.n2, self.h2o, self.co2 = o2, n2, h2o, co2
        self.capacity = CP_O2 * o2 + CP_N2 * n2 + CP_H2O * h2o + CP_CO2 * co2  # W/K

    def burn(self, fuel: Fuel, share: Value = 1.0) -> "Air":
        """What is left once a share of a fuel stream has burnt completely in this air."""
        return Air(
            self.o2 - share * (2.0 * fuel.ch4 + 0.5 * (fuel.h2 + fuel.co)),
            self.n2,
            self.h2o + share * (2.0 * fuel.ch4 + fuel.h2 + fuel.h2o),
            self.co2 + share * (fuel.ch4 + fuel.co + fuel.co2),
        )


def fresh_air(flow: Value) -> Air:
    return Air(OXYGEN_IN_AIR * flow, (1.0 - OXYGEN_IN_AIR) * flow)


AIR_CAPACITY = fresh_air(1.0).capacity  # J/(mol K)
