"""What training learns about a plant's signals, as a model stores it. Lists follow the profile's order."""

from typing import Any, Literal

import msgspec
from numpy.typing import NDArray

Kind = Literal["residual", "raw", "healthy-only"]
Matrix = list[list[float]]
Memory = dict[str, NDArray[Any]]
"""What is carried from one batch to the next, by name. The first axis is the unit."""


class SensorLimits(msgspec.Struct, frozen=True):
    jump: list[float]
    """The largest change between two samples that noise explains."""
    stuck: list[int]
    """The hops after which an unchanging reading is stuck."""
    leap: list[float]
    """A change larger than any that the plant made in training, load steps included."""


class Variety(msgspec.Struct, frozen=True):
    """How healthy units differ from the baseline, where training could study many."""

    shapes: Matrix
    """[term, shape]: what a calibration adjusts beside the first terms."""
    factors: Matrix
    """[factor, calibrated term × output]: a unit's correction is a mix of these, each of unit variance."""
    noise: Matrix
    """A block's share of the covariance of a long sum of residuals."""


class BaselineFit(msgspec.Struct, frozen=True):
    """A polynomial that predicts a healthy plant's outputs from its inputs and their lagged copies."""

    low: list[float]
    high: list[float]
    """The range of each input in training."""
    terms: list[tuple[int, int, int]]
    """Each term is the product of three of (1, *variables)."""
    coefficients: Matrix
    """[term, output]"""
    calibrated_terms: int
    """How many of the first terms a calibration adjusts."""
    covariance: Matrix
    """Of the residuals with no fault: sensors stand in for one another by it, and so never invent one."""
    calibration_ridge: float = 1e-3
    """How firmly a calibration is held to a constant offset, where there is no `variety`."""
    knots: list[float] = []
    """After the products, one more term for each variable and knot: max(0, variable - knot)."""
    variety: Variety | None = None


class SignatureFit(msgspec.Struct, frozen=True):
    """How slow drifts and faults show in the residuals, as functions of the baseline's terms."""

    noise_whitening: Matrix
    """[output, power × whitened output]: a polynomial in the first input, as the noise follows the load."""
    stirring: list[float]
    """How much each whitened output's variance grows with the inputs' unrest."""
    shapes: Matrix
    """[term, cause × whitened output]: the drifts, then the faults."""
    drifts: int


class Spotlight(msgspec.Struct, frozen=True):
    """The directions in which a fault that calls for a shutdown stands out. Without that fault, a window's
    length along them stays well below 1."""

    level: Matrix
    """[output, direction], for the shortest window."""
    change: Matrix
    """The same for the change from the reference."""
    keys: list[int]
    """The signals without which the fault does not show in these directions."""
    first_signs: list[int]
    """For each output, the sign with which the fault can show in it alone at first; 0 if it never does."""


class Recipe(msgspec.Struct, frozen=True):
    kind: Kind
    sensors: SensorLimits
    baseline: BaselineFit
    whitening: list[Matrix]
    """For each window, the map that gives healthy residuals unit spread."""
    signatures: SignatureFit | None = None
    context: list[int] = []
    """The baseline's variables, beside the inputs, that are features too."""
    spotlight: Spotlight | None = None


class Calibration(msgspec.Struct, frozen=True):
    """How one unit differs from the model's baseline."""

    correction: Matrix
    """[calibrated term, output]"""
    sensors: SensorLimits
    log: str
    seconds: float
