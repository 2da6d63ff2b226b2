"""The units of measure that fuel-cell plants log, under the spellings that their loggers use."""

import math
import re
import unicodedata
from typing import NamedTuple

_ATMOSPHERE = 101_325.0  # Pa
_PSI = 6894.757293168  # Pa


class Conversion(NamedTuple):
    """value in the wanted unit = scale × value + offset"""

    scale: float = 1.0
    offset: float = 0.0


def _pressures(unit: str, pascals: float) -> dict[str, Conversion]:
    """A pressure is absolute unless it is marked as gauge."""
    marks = {"": 0.0, "a": 0.0, "(a)": 0.0, "abs": 0.0, "g": _ATMOSPHERE, "(g)": _ATMOSPHERE}
    return {unit + mark: Conversion(pascals, offset) for mark, offset in marks.items()}


# quantity: {spellings: conversion to the quantity's base unit}
_QUANTITIES: dict[str, dict[str, Conversion]] = {
    "time": {
        "s sec secs second seconds sek": Conversion(),
        "ms msec millisecond milliseconds": Conversion(1e-3),
        "us μs microseconds": Conversion(1e-6),
        "ns nanoseconds": Conversion(1e-9),
        "min mins mn minute minutes": Conversion(60),
        "h hr hrs hour hours": Conversion(3600),
        "d day days": Conversion(86_400),
    },
    "temperature": {
        "°C C degC deg_C oC celsius": Conversion(),
        "K °K kelvin": Conversion(1, -273.15),
        "°F F degF deg_F fahrenheit": Conversion(5 / 9, -160 / 9),
    },
    "pressure": {
        **_pressures("Pa", 1),
        **_pressures("hPa", 100),
        **_pressures("kPa", 1e3),
        **_pressures("MPa", 1e6),
        **_pressures("mbar", 100),
        **_pressures("bar", 1e5),
        **_pressures("psi", _PSI),
        "atm": Conversion(_ATMOSPHERE),
    },
    "speed": {
        "rad/s": Conversion(),
        "rpm r/min 1/min U/min rev/min": Conversion(math.tau / 60),
        "krpm": Conversion(1000 * math.tau / 60),
    },
    # Standard and normal litres count as the same: the meter's reference is part of water_to_carbon.factor.
    "volume flow": {
        "L/min l/mn lpm slpm slm nlpm NL/min SL/min": Conversion(),
        "mL/min ml/mn ccm sccm cc/min cm3/min NmL/min": Conversion(1e-3),
        "L/h NL/h": Conversion(1 / 60),
        "mL/h": Conversion(1e-3 / 60),
        "L/s": Conversion(60),
        "mL/s": Conversion(0.06),
        "m3/h Nm3/h Sm3/h": Conversion(1000 / 60),
        "m3/s": Conversion(60_000),
    },
    "mass flow": {
        "g/s": Conversion(),
        "g/min": Conversion(1 / 60),
        "g/h": Conversion(1 / 3600),
        "kg/s": Conversion(1000),
        "kg/h": Conversion(1 / 3.6),
    },
    "voltage": {"V volt volts VDC": Conversion(), "mV": Conversion(1e-3), "kV": Conversion(1e3)},
    "current": {"A amp amps ampere ADC": Conversion(), "mA": Conversion(1e-3), "kA": Conversion(1e3)},
    "current density": {"A/cm2": Conversion(), "mA/cm2": Conversion(1e-3), "A/m2": Conversion(1e-4)},
    "power": {"W watt watts": Conversion(), "kW": Conversion(1e3)},
    "frequency": {"Hz": Conversion(), "kHz": Conversion(1e3)},
    "resistance": {"Ω ohm ohms": Conversion(), "mohm": Conversion(1e-3)},
    "share": {"% percent pct": Conversion(), "ppm": Conversion(1e-4)},
}


def _folded(unit: str) -> str:
    plain = unicodedata.normalize("NFKC", unit.replace("º", "°").replace("˚", "°"))
    return re.sub(r"[\s^]", "", plain).casefold()


_UNITS = {
    _folded(spelling): (quantity, to_base)
    for quantity, units in _QUANTITIES.items()
    for spellings, to_base in units.items()
    for spelling in spellings.split()
}
_MULTIPLE = re.compile(r"(\d*\.?\d+(?:e-?\d{1,2})?) +(\S.*)")


def _split(unit: str) -> tuple[float, str]:
    """PLCs often count in steps, such as `0.1 °C`."""
    match = _MULTIPLE.fullmatch(unit.strip())
    return (float(match[1]), _folded(match[2])) if match and float(match[1]) else (1.0, _folded(unit))


def quantity(unit: str) -> str | None:
    """What a unit measures, if it is a known one."""
    known = _UNITS.get(_split(unit)[1])
    return known[0] if known else None


def conversion(given: str, wanted: str) -> Conversion:
    """How to turn a value in one unit into another. Raises ValueError where there is no way.

    >>> conversion("barg", "kPa")
    Conversion(scale=100.0, offset=101.325)
    """
    (given_step, source), (wanted_step, target) = _split(given), _split(wanted)
    if source == target:
        return Conversion(given_step / wanted_step)
    if quantity(given) is None or quantity(given) != quantity(wanted):
        raise ValueError(f"cannot convert {given!r} to {wanted!r}")
    to_base, from_base = _UNITS[source][1], _UNITS[target][1]
    size = from_base.scale * wanted_step
    return Conversion(to_base.scale * given_step / size, (to_base.offset - from_base.offset) / size)


def refines(exact: str, loose: str) -> bool:
    """Whether one unit only says more than another: `barg` of `bar`, `0.1 V` of `V`."""
    return _split(exact)[1].removesuffix("(g)").removesuffix("g") == _folded(loose) or (
        _split(exact)[1] == _folded(loose)
    )
