"""The steam reformer: five catalyst zones in a row, heated by a burner whose flue gas flows the same way."""

from simulator_bridge.sofc import gas
from simulator_bridge.sofc.gas import Air, Fuel
from simulator_bridge.sofc.hardware import Hardware, Solid
from simulator_bridge.sofc.maths import Maths, Value

ZONES = 5
FEED_TEMPERATURE = 150.0  # °C, out of the evaporator

# CH4 + H2O = CO + 3 H2
REFORMING_HEAT = gas.HEATING_CO + 3 * gas.HEATING_H2 - gas.HEATING_CH4  # J/mol
REFORMING_CAPACITY = gas.CP_CO + 3 * gas.CP_H2 - gas.CP_CH4 - gas.CP_H2O  # J/(mol K)

CARBON_MOLAR_MASS = 12.011  # g/mol
BLINDING_CARBON = 10.0  # g that leave 1/e of the catalyst's activity
FOULED_LIMIT = 2.9  # the steam-to-carbon ratio below which a fouled catalyst grows carbon
# The share of the methane that cracks, for each unit of ratio below the limit.
GRAPHITE_YIELD = 0.1
FOULED_YIELD = 0.004


def graphite_limit(temperature: Value, maths: Maths) -> Value:
    """The lowest steam-to-carbon ratio with no graphite at equilibrium; a fit for 500 to 900 °C and 1 atm."""
    distance = (temperature - 575.0) / 125.0
    return 1.0 + 0.47 * maths.exp(-distance * distance)


def shift(fuel: Fuel, temperature: Value, maths: Maths) -> Fuel:
    """Bring CO + H2O = CO2 + H2 to equilibrium in a gas that has no CO2 yet."""
    constant = maths.exp(4577.8 / (temperature + gas.KELVIN) - 4.33)
    linear = constant * (fuel.co + fuel.h2o) + fuel.h2
    product = constant * fuel.co * fuel.h2o
    # This form of the quadratic's root stays finite where the constant is 1.
    moved = 2.0 * product / (linear + (linear * linear - 4.0 * (constant - 1.0) * product) ** 0.5)
    return Fuel(fuel.ch4, fuel.h2o - moved, fuel.h2 + moved, fuel.co - moved, moved)


class Reformer:
    def __init__(self, hardware: Hardware, maths: Maths) -> None:
        self.zones = [Solid(hardware.reformer_mass, hardware.reformer_loss) for _ in range(ZONES)]
        self.carbon: Value = 0.0  # g
        self._hardware = hardware
        self._maths = maths

    def step(
        self, feed: Fuel, flue: Air, flame: Value, fouled: Value, room: Value
    ) -> tuple[Fuel, Value, Value]:
        """One second. Gives the reformate, its temperature, and the flue gas's temperature at the vent."""
        exp, least = self._maths.exp, self._maths.least
        ratio = feed.h2o / feed.ch4
        cracked = feed.ch4 * self._carbon_yield(ratio, fouled)  # CH4 = C + 2 H2
        methane = feed.ch4 - cracked
        reformable = least(methane, 0.95 * feed.h2o)
        steam_effect = (ratio / 3.0) ** 1.5
        rate = self._hardware.catalyst * exp(self.carbon / -BLINDING_CARBON) / (feed.ch4 + 0.1 * feed.h2o)
        transfer = self._hardware.reformer_transfer
        flue_conductance = transfer * flue.capacity / (transfer + flue.capacity)

        reformed: Value = 0.0  # mol/s
        enthalpy = feed.capacity * FEED_TEMPERATURE  # W, over the feed's heating value
        for zone in self.zones:
            temperature = zone.temperature
            # The rate rises e-fold in 110 K (64 kJ/mol), the odds of conversion at equilibrium in 55 K.
            warmth = exp((temperature - 517.0) / 110.0)
            odds = steam_effect * warmth * warmth
            damkohler = rate * warmth
            reformed = (reformed + damkohler * reformable * odds / (1.0 + odds)) / (1.0 + damkohler)
            leaving = feed.capacity * temperature + reformed * (
                REFORMING_HEAT + REFORMING_CAPACITY * temperature
            )
            if zone is self.zones[-1]:
                unshifted = Fuel(
                    methane - reformed, feed.h2o - reformed, 3.0 * reformed + 2.0 * cracked, reformed
                )
                reformate = shift(unshifted, temperature, self._maths)
                leaving = reformate.heating + reformate.capacity * temperature - feed.heating
                leaving = leaving + cracked * gas.HEATING_CARBON
            from_flue = flue_conductance * (flame - temperature)
            flame = flame - from_flue / flue.capacity
            zone.heat(from_flue + enthalpy - leaving, room)
            enthalpy = leaving
        self.carbon = self.carbon + cracked * CARBON_MOLAR_MASS
        return reformate, temperature, flame

    def _carbon_yield(self, ratio: Value, fouled: Value) -> Value:
        """The share of the methane that stays behind as carbon; never negative, so steam removes none."""
        maths = self._maths
        temperature = self.zones[ZONES // 2].temperature
        graphite = GRAPHITE_YIELD * maths.most(graphite_limit(temperature, maths) - ratio, 0.0)
        fouling = FOULED_YIELD * fouled * maths.most(FOULED_LIMIT - ratio, 0.0)
        return (graphite + fouling) / (1.0 + maths.exp((500.0 - temperature) / 50.0))
