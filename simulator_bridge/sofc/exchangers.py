"""The two heat exchangers. Each gas trades heat with the wall between them, which stores some."""

from simulator_bridge.sofc.hardware import Hardware, Solid
from simulator_bridge.sofc.maths import Value


class Preheater:
    """The exhaust-air exchanger: three sections in counterflow, from the hot end to the cold."""

    def __init__(self, hardware: Hardware) -> None:
        self.walls = [Solid(hardware.preheater_mass, hardware.preheater_loss) for _ in range(3)]
        self._transfer = hardware.preheater_transfer

    def warm(self, capacity: Value, room: Value) -> tuple[Value, list[Value]]:
        """The temperature that room air of `capacity` W/K reaches, and the W it takes from each wall."""
        approach = self._transfer / (self._transfer + capacity)
        air, taken = room, []
        for wall in reversed(self.walls):
            rise = approach * (wall.temperature - air)
            taken.append(capacity * rise)
            air = air + rise
        return air, taken[::-1]

    def step(self, capacity: Value, exhaust: Value, taken: list[Value], room: Value) -> Value:
        """One second of exhaust at `exhaust` °C. Gives its temperature at the vent."""
        approach = self._transfer / (self._transfer + capacity)
        for wall, to_air in zip(self.walls, taken, strict=True):
            fall = approach * (exhaust - wall.temperature)
            wall.heat(capacity * fall - to_air, room)
            exhaust = exhaust - fall
        return exhaust


class Equaliser:
    """The fuel-air exchanger, which brings the two gases to nearly one temperature before the stack."""

    def __init__(self, hardware: Hardware) -> None:
        self.wall = Solid(hardware.equaliser_mass, hardware.equaliser_loss)
        self._transfer = hardware.equaliser_transfer

    def step(
        self, fuel_capacity: Value, fuel: Value, air_capacity: Value, air: Value, room: Value
    ) -> tuple[Value, Value]:
        """One second. Takes and gives the temperatures of the fuel and the air."""
        transfer, wall = self._transfer, self.wall.temperature
        fuel_fall = (fuel - wall) * transfer / (transfer + fuel_capacity)
        air_fall = (air - wall) * transfer / (transfer + air_capacity)
        self.wall.heat(fuel_capacity * fuel_fall + air_capacity * air_fall, room)
        return fuel - fuel_fall, air - air_fall
