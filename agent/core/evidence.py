"""Says why: the signals to look at, and the action, for one alarm at one hop."""

import math
from dataclasses import dataclass

import numpy as np

from agent.core.readings import by_name, rounded, usable_readings
from agent.core.verdicts import Verdicts
from agent.core.water import advise
from fcwatch.features.sensors import PROBLEMS
from fcwatch.messages import Action, Evidence
from fcwatch.model import Network
from fcwatch.profile import ADJUST_WATER, INSPECT, LOW_WATER_TO_CARBON, NO_DATA, SENSOR_FAULT

_MOST_SIGNALS = 3
_TEXTS = {
    SENSOR_FAULT: "Inspect the sensors in the evidence, and their wiring.",
    NO_DATA: "Inspect the data feed: the plant runs, but too few usable samples arrive to diagnose it.",
}


@dataclass(frozen=True, slots=True)
class Moment:
    """One unit's hop in a batch of verdicts."""

    network: Network
    verdicts: Verdicts
    at: tuple[int, int]

    def readings(self) -> dict[str, float | None]:
        return by_name(self.network.card.profile, usable_readings(self.verdicts.blocks, self.at))

    def evidence(self, alarm: str) -> tuple[Evidence, ...]:
        profile, readings = self.network.card.profile, self.readings()
        names = list(profile.signals)

        def plain(name: str) -> Evidence:
            return Evidence(name, readings[name], None, profile.signals[name].unit)

        if alarm in (SENSOR_FAULT, NO_DATA):
            problems = zip(names, self.verdicts.blocks.problems[self.at].tolist(), strict=True)
            return tuple(
                Evidence(name, None, None, profile.signals[name].unit, PROBLEMS[problem])
                for name, problem in problems
                if problem
            )
        if alarm == LOW_WATER_TO_CARBON and profile.water_to_carbon:
            return plain(profile.water_to_carbon.water), plain(profile.water_to_carbon.fuel)
        extractor, features = self.network.extractor, self.verdicts.features
        found = [plain(names[index]) for index in extractor.inputs[features.outside[self.at]]]
        expected, residuals = features.expected[self.at], features.means[self.at][0]
        size = (
            extractor.blame(features.means[self.at]) * self.verdicts.blocks.usable[self.at][extractor.outputs]
        )
        for output in np.argsort(-size)[:_MOST_SIGNALS]:
            if size[output] >= size.max() / 4:
                name, normal = names[extractor.outputs[output]], expected[output]
                unit = profile.signals[name].unit
                found.append(Evidence(name, rounded(normal + residuals[output]), rounded(normal), unit))
        return tuple(found)

    def action(self, alarm: str) -> Action:
        profile = self.network.card.profile
        if alarm in _TEXTS and alarm not in profile.alarms:
            return Action(INSPECT, _TEXTS[alarm])
        advice, feed = profile.rule(alarm).action, profile.water_to_carbon
        if advice.type == ADJUST_WATER and feed:
            readings = self.readings()
            water, fuel = (
                math.nan if (flow := readings[name]) is None else flow for name in (feed.water, feed.fuel)
            )
            return advise(feed, advice, water, fuel)
        return Action(advice.type, advice.text)
