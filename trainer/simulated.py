"""The simulators' runs, as a profile that extends a built-in one would have logged them."""

import math
from dataclasses import replace
from functools import cache

from fcwatch.errors import InputError
from fcwatch.profile import Profile
from fcwatch.profile_file import load_profile
from trainer.cases import Case, Split, Studies
from trainer.curriculum.pemfc import pemfc_runs
from trainer.curriculum.sofc import sofc_runs


def simulated_runs(plant: str, profile: Profile, source: str, seed: int) -> Split:
    """`plant` is the built-in profile that `profile`, read from `source`, is or extends."""
    base = load_profile(plant)
    if added := [name for name in profile.signals if name not in base.signals]:
        raise InputError(f"{source}: the {plant} simulator has no {added[0]}; take it out, or train on logs")
    if profile.period < base.period:
        raise InputError(
            f"{source}: the {plant} simulator gives a sample every {base.period:g} s; set `period` to that "
            "(the agent thins a faster stream), or train on logs"
        )
    split = (pemfc_runs if plant == "pemfc" else sofc_runs)(seed)
    columns = [list(base.signals).index(name) for name in profile.signals]
    step = round(profile.period / base.period)
    rows = slice(None, None, step if math.isclose(step * base.period, profile.period) else 1)
    if rows.step == 1 and list(profile.signals) == list(base.signals):
        return split

    @cache
    def logged(case: Case) -> Case:
        return replace(
            case,
            times=case.times[rows],
            values=case.values[rows][:, columns],
            labels=case.labels[rows],
            healthy_run=case.healthy_run and logged(case.healthy_run),
            faint=None if case.faint is None else case.faint[rows],
        )

    def each(cases: list[Case]) -> list[Case]:
        return list(map(logged, cases))

    studies = split.studies and Studies(
        healthy=each(split.studies.healthy),
        drifting=each(split.studies.drifting),
        faulty={fault: each(cases) for fault, cases in split.studies.faulty.items()},
        noisy=each(split.studies.noisy),
        units=list(map(each, split.studies.units)),
    )
    return Split(each(split.training), each(split.validation), each(split.test), studies)
