"""Lets one set of equations run on floats (one unit) and on arrays (many units at once).

numpy costs about a microsecond a call whatever the length, so floats are far faster for a few units.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from fcwatch.arrays import Floats

Quantity: TypeAlias = float | Floats


class Maths(NamedTuple):
    exp: Callable[..., Quantity]
    log: Callable[..., Quantity]
    sqrt: Callable[..., Quantity]
    min: Callable[..., Quantity]
    max: Callable[..., Quantity]


# The conditionals take half the time of the built-in min and max.
ON_FLOATS = Maths(
    math.exp, math.log, math.sqrt, lambda a, b: a if a < b else b, lambda a, b: a if a > b else b
)
ON_ARRAYS = Maths(np.exp, np.log, np.sqrt, np.minimum, np.maximum)
