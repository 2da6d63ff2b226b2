"""Writes a surveyed log's profile as short, commented YAML."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import yaml

from fcwatch import units
from fcwatch.logs.labels import usual_class
from fcwatch.profile import HEALTHY, PROFILE_FORMAT, STOPPED, Profile
from fcwatch.profile_file import RESERVED_CLASSES, RESERVED_SIGNALS, TO_FILL
from trainer.screening.survey import Survey
from trainer.screening.tags import unit_of

_LONGEST_NAME = 100
_LAGS = (2, 6, 20)  # periods


def own_profile(name: str, survey: Survey) -> str:
    lines = [*_opening(name, survey, None), *_lags(survey), "signals:"]
    lines += _comment(
        "Add `input: true` to what the operator or controller sets: the rest is predicted from it.", 2
    )
    lines += _comment("Add `range: [low, high]` to have a reading outside it reported as a sensor fault.", 2)
    for index in survey.sensors:
        signal = column = survey.short_name(index)
        if signal in RESERVED_SIGNALS or len(signal) > _LONGEST_NAME or not signal.isprintable():
            signal = f"{_printable(signal)[:_LONGEST_NAME]}_{index + 1}"
        settings = {
            "unit": unit_of(survey.columns[index]),
            "column": column if column != signal else None,
            "input": index in survey.inputs,
        }
        lines.append(f"  {_pair(signal, {key: value for key, value in settings.items() if value})}")
    if faults := [
        name for name in dict.fromkeys(_classes(survey).values()) if name not in (HEALTHY, STOPPED)
    ]:
        lines.append(f"states: [{HEALTHY}]  # move here each class that should raise no alarm")
        lines.append("alarms:")
        lines += [f"  {_pair(fault, {'severity': 'major'})}" for fault in faults]
    return "\n".join([*lines, *_set_aside(survey, survey.set_aside), ""])


def extending_profile(name: str, survey: Survey, base: Profile, proposed: dict[str, list[int]]) -> str:
    lines = [*_opening(name, survey, base), "signals:"]
    lines += _comment(
        "Columns were matched by name and unit: check each. Write `signal: null` if there is none.", 2
    )
    for signal, places in proposed.items():
        wanted = base.signals[signal].unit
        if len(places) == 1:
            settings, unit = {"column": survey.short_name(places[0])}, unit_of(survey.columns[places[0]])
            if unit and (not units.quantity(unit) or units.conversion(unit, wanted) != units.Conversion()):
                settings["column_unit"] = unit
            note = "" if unit else f"  # the log states no unit: add column_unit unless it is {wanted}"
        else:
            options = " or ".join(_printable(survey.columns[index].title) for index in places[:4])
            settings, note = {"column": TO_FILL}, f"  # {options or f'add column_unit unless it is {wanted}'}"
        lines.append(f"  {_pair(signal, settings)}{note}")
    used = {places[0] for places in proposed.values() if len(places) == 1}
    unused = dict.fromkeys(survey.sensors, "not used") | survey.set_aside
    return "\n".join(
        [*lines, *_set_aside(survey, {i: why for i, why in unused.items() if i not in used}), ""]
    )


def _opening(name: str, survey: Survey, base: Profile | None) -> Iterator[str]:
    yield from _comment(f"Written by fcwatch init from {survey.path.name} ({survey.rows:,} rows).")
    yield f"format: {PROFILE_FORMAT}"
    yield _pair("name", name)
    if base:
        yield f"extends: {base.name}  # keeps its ranges, alarms and actions"
    yield f"period: {survey.period:g}  # seconds between samples"
    yield "log:"
    for key, value in ({"time": survey.layout.time} | msgspec.to_builtins(survey.layout)).items():
        doubt = key == "time_unit" and survey.time_unit_assumed
        yield f"  {_pair(key, value)}{'  # assumed: the log does not say' * doubt}"
    if renamed := {label: name for label, name in _classes(survey).items() if label != name}:
        yield f"  {_pair('classes', renamed)}  # what each label stands for"


def _lags(survey: Survey) -> Iterator[str]:
    """Without lags, every change of an input would count as noise, and hide a fault."""
    if survey.inputs:
        lags = [f"{periods * survey.period:g}" for periods in _LAGS]
        yield f"lags: [{', '.join(lags)}]  # a guess at the seconds in which the plant follows its inputs"
        yield f"settle: {lags[-1]}  # seconds left unjudged after a start, while the lags catch up"


def _classes(survey: Survey) -> dict[str, str]:
    classes = {label: usual_class(label) for label in sorted(survey.labels)}
    faults = [label for label, name in classes.items() if name != HEALTHY]
    if faults in (["1"], ["true"], ["yes"]):
        classes[faults[0]] = "fault"
    return {
        label: f"labelled_{name}" if name in RESERVED_CLASSES and name != STOPPED else name
        for label, name in classes.items()
    }


def by_reason(survey: Survey, reasons: dict[int, str]) -> dict[str, list[str]]:
    titles = defaultdict(list)
    for index, reason in reasons.items():
        titles[reason].append(_printable(survey.columns[index].title) or f"column {index + 1}")
    return titles


def _set_aside(survey: Survey, reasons: dict[int, str]) -> Iterable[str]:
    for reason, titles in by_reason(survey, reasons).items():
        yield from _comment(f"Set aside, {reason} ({len(titles)}): {', '.join(titles)}")


def _pair(key: str, value: Any) -> str:
    flow = yaml.safe_dump(
        {key: value}, default_flow_style=True, allow_unicode=True, width=2**30, sort_keys=False
    )
    return flow.strip()[1:-1]


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def _comment(text: str, indent: int = 0) -> list[str]:
    margin = " " * indent + "# "
    return textwrap.wrap(_printable(text), 110, initial_indent=margin, subsequent_indent=margin + "  ")
