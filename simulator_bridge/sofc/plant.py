"""The components, piped together and advanced one second at a time.

    methane, steam -> reformer ------------------> fuel-air  -> stack -> tail-gas burner
    air -> exhaust-air exchanger -> + bypass air -> exchanger                  |
                  ^------------------------------------------------------------+

Gases hold no mass or heat of their own: they cross the plant in well under a step.
"""

from collections.abc import Sequence
from typing import NamedTuple

from simulator_bridge.sofc import gas
from simulator_bridge.sofc.burner import TailBurner
from simulator_bridge.sofc.exchangers import Equaliser, Preheater
from simulator_bridge.sofc.gas import Air, Fuel
from simulator_bridge.sofc.hardware import Hardware
from simulator_bridge.sofc.maths import Maths, Value
from simulator_bridge.sofc.reformer import Reformer
from simulator_bridge.sofc.stack import Stack

THERMOCOUPLE_RESPONSE = 0.22  # the share of a step that shows in a second: a lag of 4 s
# Light solids reach the same steady state sooner. This is still heavy enough for a stable step.
SETTLING_MASS = 16.0  # J/K
SETTLING_STEPS = 600


class Drive(NamedTuple):
    """All that acts on the plant in one second. Flows are in mol/s, and above zero."""

    methane: Value
    burner_methane: Value
    reformer_air: Value
    bypass_air: Value
    water: Value
    main_air: Value
    demand: Value  # A
    room: Value  # °C
    deposit: Value = 0.0  # g of carbon that a fault lays down
    fouled: Value = 0.0  # 1 once the catalyst favours carbon
    air_leak: Value = 0.0  # the share of the main air that crosses into the exhaust
    fuel_leak: Value = 0.0  # the share of the reformate that crosses into the air


class Plant:
    def __init__(self, hardware: Hardware, maths: Maths) -> None:
        self.reformer = Reformer(hardware, maths)
        self.preheater = Preheater(hardware)
        self.equaliser = Equaliser(hardware)
        self.stack = Stack(hardware, maths)
        self.burner = TailBurner(hardware)
        self.solids = [
            *self.reformer.zones,
            *self.preheater.walls,
            self.equaliser.wall,
            self.stack.body,
            *self.burner.slices,
        ]
        self.vents: tuple[tuple[Air, Value], ...] = ()
        """The gases that left in the last second, each with its temperature."""
        self._thermocouples: list[Value] = [25.0] * 18

    def settle(self, drive: Sequence[Value]) -> None:
        """Go to the steady state of a drive, with a clean catalyst."""
        masses = [solid.mass for solid in self.solids]
        for solid in self.solids:
            solid.mass = SETTLING_MASS
        for _ in range(SETTLING_STEPS):
            self.step(drive)
            self.reformer.carbon = 0.0
        for solid, mass in zip(self.solids, masses, strict=True):
            solid.mass = mass

    def step(self, drive: Sequence[Value]) -> list[Value]:
        """One second of a `Drive`. Gives the 18 thermocouples, current, voltage, and the carbon held."""
        methane, burner_methane, reformer_air, bypass_air, water, main_air, demand, room = drive[:8]
        deposit, fouled, air_leak, fuel_leak = drive[8:]

        burner_fuel, burner_air = Fuel(burner_methane, 0.0), gas.fresh_air(reformer_air)
        flue = burner_air.burn(burner_fuel)
        flame = (burner_fuel.heating + (burner_fuel.capacity + burner_air.capacity) * room) / flue.capacity
        self.reformer.carbon = self.reformer.carbon + deposit
        reformate, reformate_out, flue_out = self.reformer.step(
            Fuel(methane, water), flue, flame, fouled, room
        )

        # The exhaust-air exchanger cracks at its hot end, and the air is at the higher pressure.
        preheated, taken = self.preheater.warm(gas.AIR_CAPACITY * main_air, room)
        lost_air = main_air * air_leak
        kept_air = main_air - lost_air
        air = gas.fresh_air(kept_air + bypass_air)
        mixed = (kept_air * preheated + bypass_air * room) / (kept_air + bypass_air)

        # Reformate that crosses a crack in the fuel-air exchanger burns in the air at its outlet.
        fuel_out, air_out = self.equaliser.step(reformate.capacity, reformate_out, air.capacity, mixed, room)
        air_heat = air.capacity * air_out + fuel_leak * (reformate.heating + reformate.capacity * fuel_out)
        air, fuel = air.burn(reformate, fuel_leak), reformate.part(1.0 - fuel_leak)

        stack_out = self.stack.body.temperature
        anode, cathode, current, voltage = self.stack.step(
            fuel, air, air_heat + fuel.capacity * fuel_out, demand, room
        )
        burnt = cathode.burn(anode)
        burner_out = self.burner.step(
            burnt.capacity, (anode.capacity + cathode.capacity) * stack_out, anode.heating, room
        )

        lost = gas.fresh_air(lost_air)
        exhaust = Air(burnt.o2 + lost.o2, burnt.n2 + lost.n2, burnt.h2o, burnt.co2)
        exhaust_in = (burnt.capacity * burner_out + lost.capacity * preheated) / exhaust.capacity
        exhaust_out = self.preheater.step(exhaust.capacity, exhaust_in, taken, room)
        self.vents = ((flue, flue_out), (exhaust, exhaust_out))

        temperatures = [zone.temperature for zone in self.reformer.zones]
        temperatures += (exhaust_in, exhaust_out, preheated, mixed, air_heat / air.capacity, fuel_out)
        temperatures += [part.temperature for part in self.burner.slices]
        self._thermocouples = [
            shown + THERMOCOUPLE_RESPONSE * (actual - shown)
            for shown, actual in zip(self._thermocouples, temperatures, strict=True)
        ]
        return [*self._thermocouples, current, voltage, self.reformer.carbon]
