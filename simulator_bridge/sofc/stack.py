"""The stack: cells in series at one temperature, at which both gases leave."""

from simulator_bridge.sofc import gas
from simulator_bridge.sofc.gas import Air, Fuel
from simulator_bridge.sofc.hardware import Hardware, Solid
from simulator_bridge.sofc.maths import Maths, Value

CELLS = 25
OXIDISED = CELLS / (2 * gas.FARADAY)  # mol/s of H2 or CO for each ampere
INTERNAL_REFORMING = 0.6  # the share of arriving methane that a hot anode reforms
# The electronic load backs off before it starves the anodes or reverses a cell.
MAX_UTILISATION = 0.95
MAX_OHMIC_DROP = 0.4  # V a cell


class Stack:
    def __init__(self, hardware: Hardware, maths: Maths) -> None:
        self.body = Solid(hardware.stack_mass, hardware.stack_loss)
        self._resistance = hardware.cell_resistance
        self._maths = maths

    def step(
        self, fuel: Fuel, air: Air, sensible: Value, demand: Value, room: Value
    ) -> tuple[Fuel, Air, Value, Value]:
        """One second, with `sensible` W in the arriving gases. Gives both off-gases, current and voltage."""
        exp, log, least, most = self._maths
        temperature = self.body.temperature
        kelvin = temperature + gas.KELVIN
        # A cold cell neither reforms nor conducts enough to hold a voltage.
        awake = 1.0 / (1.0 + exp((400.0 - temperature) / 40.0))
        reformed = INTERNAL_REFORMING * awake * least(fuel.ch4, fuel.h2o)
        h2, co, h2o = fuel.h2 + 3.0 * reformed, fuel.co + reformed, fuel.h2o - reformed

        resistance = self._resistance * exp(5000.0 / kelvin - 5000.0 / 1023.15)
        capacity = (h2 + co) / OXIDISED  # A
        current = least(demand, least(MAX_UTILISATION * capacity, MAX_OHMIC_DROP / resistance))
        utilisation = current / capacity
        h2_used, co_used = h2 * utilisation, co * utilisation
        anode = Fuel(fuel.ch4 - reformed, h2o + h2_used, h2 - h2_used, co - co_used, fuel.co2 + co_used)
        cathode = Air(air.o2 - 0.5 * OXIDISED * current, air.n2, air.h2o, air.co2)

        # Nernst's equation, with the fuel halfway along the cell and the air at its outlet.
        oxygen = cathode.o2 / (cathode.o2 + cathode.n2 + cathode.h2o + cathode.co2)
        quotient = (h2 + anode.h2) / (h2o + anode.h2o) * oxygen**0.5
        nernst = 1.2723 + kelvin * (gas.GAS_CONSTANT / (2 * gas.FARADAY) * log(quotient) - 2.7645e-4)
        voltage = CELLS * awake * most(nernst - resistance * current, 0.0)

        leaving = anode.heating + (anode.capacity + cathode.capacity) * temperature
        self.body.heat(fuel.heating + sensible - leaving - voltage * current, room)
        return anode, cathode, current, voltage
