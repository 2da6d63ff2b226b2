"""The tail-gas burner: a porous body in seven slices, each of which the gas leaves at its temperature."""

from simulator_bridge.sofc.hardware import Hardware, Solid
from simulator_bridge.sofc.maths import Value

FLAME = (0.15, 0.45, 0.3, 0.1, 0.0, 0.0, 0.0)
"""The share of the fuel's heat that each slice releases."""


class TailBurner:
    def __init__(self, hardware: Hardware) -> None:
        self.slices = [Solid(hardware.burner_mass, hardware.burner_loss) for _ in FLAME]

    def step(self, capacity: Value, sensible: Value, heating: Value, room: Value) -> Value:
        """One second of gas that brings `sensible` W and burns `heating` W. Gives the exhaust's °C."""
        for part, share in zip(self.slices, FLAME, strict=True):
            temperature = part.temperature
            if share:
                sensible = sensible + share * heating
            leaving = capacity * temperature
            part.heat(sensible - leaving, room)
            sensible = leaving
        return temperature
