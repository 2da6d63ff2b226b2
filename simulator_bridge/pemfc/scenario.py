"""What happens to a simulated PEMFC unit in one run."""

from dataclasses import dataclass
from typing import Literal

from fcwatch.errors import InputError
from simulator_bridge.scenario import Fault, Stop

PERIOD = 0.1  # s between samples

# The parameter that each fault changes, and in which direction.
FAULTS = {
    "compressor_friction": ("k_v", +1),
    "motor_overheating": ("r_cm", +1),
    "flooding": ("k_ca", -1),
    "air_leak": ("k_sm", -1),
}
DEFAULT_FAULT_SIZE = 0.1
LARGEST_FAULT_SIZE = 0.5
LOAD_LIMITS = (40, 340)  # A


@dataclass(frozen=True)
class Scenario:
    """`seed` fixes the loads, noise and drift; `unit_seed` alone fixes the unit and its sensors' errors."""

    seed: int
    duration: float  # s
    faults: tuple[Fault, ...] = ()
    stops: tuple[Stop, ...] = ()
    unit_seed: int | None = None  # None is the nominal unit
    load: Literal["random", "standard"] = "random"
    load_range: tuple[float, float] = (100, 300)  # A, before scaling; equal ends hold the load constant
    largest_step: float = 100  # A, before scaling: the most by which a random load changes at once
    noise: float = 0.0025  # standard deviation, as a share of each sensor's full scale
    variance: float | None = None  # replaces `noise`: one variance for all, in A, V, rad/s and Pa
    drift: Literal["none", "constant", "gradual"] = "none"
    scale: float = 1.0  # 2 is two plants in parallel: twice the currents, the same pressures

    def __post_init__(self) -> None:
        names = [fault.name for fault in self.faults]
        for fault in self.faults:
            if fault.name not in FAULTS:
                raise InputError(f"pemfc has no fault {fault.name!r}; choose from {', '.join(FAULTS)}")
            if names.count(fault.name) > 1:
                raise InputError(f"fault {fault.name} is given twice; give each fault once")
            if fault.size is not None and not 0 < fault.size <= LARGEST_FAULT_SIZE:
                raise InputError(
                    f"fault {fault.name} has size {fault.size:g}; give a fraction above 0 and up to "
                    f"{LARGEST_FAULT_SIZE} (0.1 is 10%)"
                )
        low, high = self.load_range
        if not LOAD_LIMITS[0] <= low <= high <= LOAD_LIMITS[1]:
            raise InputError(
                f"the load range is {low:g} to {high:g} A; give the lower end first, and keep both within "
                f"{LOAD_LIMITS[0]} to {LOAD_LIMITS[1]} A"
            )
