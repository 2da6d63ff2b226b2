"""What the accuracy tests share: fresh units, calibrated as a user would, and the rows of the table."""

from dataclasses import dataclass

import numpy as np

from agent.core.calibration import calibrate_model
from agent.core.recording import Recording
from fcwatch.errors import InputError
from fcwatch.model import Model
from fcwatch.profile import SHUT_DOWN
from trainer.evaluation import Scorer


@dataclass
class Row:
    test: str
    figure: str
    value: float
    least: float | None = None
    most: float | None = None
    note: str = ""

    @property
    def met(self):
        return (self.least is None or self.value >= self.least) and (
            self.most is None or self.value <= self.most
        )


class Fleet:
    """Simulated units that training never saw: its seeds all lie above 2**40, and these below."""

    def __init__(self, plant, model, seed, units, calibration_seconds):
        self.plant, self.model = plant, model
        self.random = np.random.default_rng([seed, 99])
        self.units = [self.seed() for _ in range(units)]
        self.healthy_runs = self.simulate([self.scenario(unit, calibration_seconds) for unit in self.units])
        self.refused = 0
        self.models = self.calibrated(model)

    def calibrated(self, model):
        """Each unit's own model. A refused log is recorded anew, as the refusal tells a user to."""
        models = {}
        for unit, run in zip(self.units, self.healthy_runs, strict=True):
            for _ in range(5):
                try:
                    calibration = calibrate_model(model, "healthy run", run.times, run.values)
                    break
                except InputError as error:
                    self.refused, refusal = self.refused + 1, error
                    (run,) = self.simulate([self.scenario(unit, float(run.times[-1]))])
            else:
                raise refusal
            models[unit] = Model(model.network, calibration, model.digest)
        return models

    def seed(self):
        return int(self.random.integers(2**32))

    def scenario(self, unit, duration, **settings):
        return self.plant.Scenario(self.seed(), duration, unit_seed=unit, **settings)

    def simulate(self, scenarios):
        return self.plant.simulate(scenarios)

    def score(self, scenarios, grace=0.0, runs=None):
        scorer = Scorer(self.model.profile, grace)
        for scenario, run in zip(scenarios, runs or self.simulate(scenarios), strict=True):
            scorer.add(str(scenario.seed), self.models[scenario.unit_seed], run.times, run.values, run.labels)
        return scorer.scores()


def raised(model, times, values):
    return [finding for finding in Recording(model).feed(times, values).findings if finding.active]


def named(model, findings):
    """The findings that claim a particular plant fault."""
    return [finding for finding in findings if finding.alarm in model.card.classes]


def shutdowns(findings):
    return sum(finding.action.type == SHUT_DOWN for finding in findings)


def percent(flags):
    return 100 * float(np.mean(list(flags)))
