"""A steam reformer's water-to-carbon ratio: the warning, and the advice that goes with it."""

import math

from fcwatch.arrays import Floats
from fcwatch.messages import Action
from fcwatch.profile import INSPECT, Advice, WaterToCarbon

# A rise smaller than this share is within what the meters can tell apart.
_WORTHWHILE = 0.02


def shortfall(feed: WaterToCarbon, water: Floats, fuel: Floats, limit: float | Floats) -> Floats:
    """How far the water falls short of the ratio `limit`: positive where it is too low."""
    return (limit * fuel - feed.factor * water) * (fuel > feed.min_fuel_flow)


def advise(feed: WaterToCarbon, advice: Advice, water: float, fuel: float) -> Action:
    """The water flow that reaches the target ratio: never less than now, never above the maximum.

    >>> feed = WaterToCarbon(water="w", fuel="f", max_water_flow=12)
    >>> action = advise(feed, Advice("adjust_water_to_carbon_ratio", ""), water=5.0, fuel=3.0)
    >>> action.ratio, action.target_ratio, action.water_flow
    (2.07, 3.0, 7.25)
    """
    if not (fuel > feed.min_fuel_flow and math.isfinite(water)):
        return Action(INSPECT, "Inspect the reformer: its water-to-carbon ratio cannot be measured now.")
    ratio = feed.factor * max(water, 0) / fuel
    wanted = round(feed.target * fuel / feed.factor, 2)
    flow = min(wanted, feed.max_water_flow)
    if flow <= water * (1 + _WORTHWHILE):
        cause = "the water flow is at its maximum" if wanted > flow else f"the ratio is already {ratio:.1f}"
        text = f"Inspect the reformer and its water supply: {cause}, so more water is not advised."
        return Action(INSPECT, text, ratio=round(ratio, 2))
    target = feed.target if flow == wanted else round(feed.factor * flow / fuel, 2)
    text = (
        f"Raise the water flow to {flow:g} mL/min, for a ratio of {target:g} (now {ratio:.1f}). {advice.text}"
    )
    return Action(advice.type, text.strip(), ratio=round(ratio, 2), target_ratio=target, water_flow=flow)
