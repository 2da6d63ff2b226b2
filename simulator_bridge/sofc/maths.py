"""Lets one set of equations run on floats (one unit) or on numpy vectors (an element for each unit).

Arithmetic operators serve both. The equations never update a value in place, since vectors are shared.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Value: TypeAlias = Any
"""A float or a vector. Typing cannot say that all values of one plant are of the same kind."""


class Maths(NamedTuple):
    exp: Callable[[Value], Value]
    log: Callable[[Value], Value]
    least: Callable[[Value, Value], Value]
    most: Callable[[Value, Value], Value]


FLOATS = Maths(math.exp, math.log, min, max)
VECTORS = Maths(np.exp, np.log, np.minimum, np.maximum)
