"""What happens to one simulated unit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from fcwatch.errors import InputError
from simulator_bridge.scenario import Fault, Stop

CARBON = "carbon_deposition"
RUPTURE = "heat_exchanger_rupture"
LARGEST = {CARBON: 0.95, RUPTURE: 0.5}
"""The largest size of each fault that the model covers."""

Exchanger = Literal["exhaust_air", "fuel_air"]


@dataclass(frozen=True)
class Scenario:
    seed: int
    """Fixes the loads, set-points, room temperature, noise, and whatever is left as None."""
    duration: float
    """Seconds; a `Simulation` also takes infinity."""
    faults: Sequence[Fault] = ()
    stops: Sequence[Stop] = ()
    unit_seed: int | None = None
    """Fixes the unit's parameters and sensor errors; None is the nominal unit."""
    start: Literal["hot", "cold"] = "hot"
    noise: float = 0.0025
    """Standard deviation as a fraction of full scale; 0.0025 gives a thermocouple 1 K."""
    ratio: float | None = None
    """A steam-to-carbon ratio to hold throughout."""
    scale: float = 1.0
    """Multiplies the plant's size, and so its flows and current."""
    exchanger: Exchanger | None = None
    """The one that a rupture strikes."""
    start_up: float | None = None
    """Seconds that a cold start takes in all; it stretches the hot standby and the pull-up."""

    def __post_init__(self) -> None:
        _require(self.duration > 0, f"the duration must be above 0 s, not {self.duration}")
        _require(self.start in ("hot", "cold"), f"the start must be hot or cold, not {self.start!r}")
        _require(0 <= self.noise < math.inf, f"the noise must be 0 or more, not {self.noise}")
        _require(0 < self.scale < math.inf, f"the scale must be above 0, not {self.scale}")
        _require(min(self.seed, self.unit_seed or 0) >= 0, "a seed must be 0 or more")
        _require(
            self.ratio is None or 0 <= self.ratio <= 4,
            f"the steam-to-carbon ratio must be from 0 to 4, not {self.ratio}",
        )
        _require(
            self.exchanger in (None, "exhaust_air", "fuel_air"),
            f"the exchanger must be exhaust_air or fuel_air, not {self.exchanger!r}",
        )
        _require(
            self.start_up is None or 10_000 <= self.start_up < math.inf,
            f"a cold start takes at least 10000 s, not {self.start_up}",
        )
        for fault in self.faults:
            _require(fault.name in LARGEST, f"sofc has no fault {fault.name!r}; use {' or '.join(LARGEST)}")
            _require(
                fault.onset >= 0 and fault.ramp >= 0, f"{fault.name}: onset and ramp must be 0 s or more"
            )
            _require(
                fault.size is None or 0 < fault.size <= LARGEST[fault.name],
                f"{fault.name}: the size must be above 0 and at most {LARGEST[fault.name]}, not {fault.size}",
            )
        for stop in self.stops:
            _require(
                stop.at >= 0 and stop.duration > 0, "a stop must begin at 0 s or later, and last above 0 s"
            )


def _require(condition: bool, complaint: str) -> None:
    if not condition:
        raise InputError(complaint)


def paper_scenario(seed: int) -> Scenario:
    """The paper's run: start-up to 300,000 s, healthy to 410,000 s, carbon to 590,000 s, then rupture."""
    # A third of this deposit is the loss of activity at which the label changes.
    carbon = Fault(CARBON, onset=409_000, size=0.3, ramp=3000)
    return Scenario(seed, 630_000, (carbon, Fault(RUPTURE, onset=590_000)), start="cold", start_up=300_000)
