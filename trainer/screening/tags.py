"""Proposes which of a log's columns is which signal of a built-in profile. Doubts are left open."""

import re

from fcwatch import units
from fcwatch.logs.header import Column
from fcwatch.profile import Profile
from trainer.screening.survey import Survey

# A word of a built-in signal's name: how tag lists shorten it.
_SHORT_FORMS = {
    "reformer": "ref rfm rfr reform",
    "exchanger": "hx hex he exch exc",
    "burner": "burn brn bur comb combustor afterburner",
    "compressor": "comp cmp compr cp blower",
    "stack": "stk st fc",
    "bypass": "byp bp",
    "fuel": "ch4 ng gas methane",
    "water": "h2o wat wtr",
    "hydrogen": "h2 anode an",
    "air": "cathode ca",
    "inlet": "in",
    "outlet": "out",
    "temperature": "t tc tt te temp tmp",
    "pressure": "p pt pres press",
    "flow": "f ft mfc flw",
    "voltage": "u v volt volts",
    "current": "i cur curr amps",
    "speed": "n rpm spd",
    "setpoint": "sp set cmd demand",
    "difference": "diff delta dp error",
}
_IMPLIED = {"fuel_flow": {"reformer"}, "water_flow": {"reformer"}}
_WORDS = {short: word for word, forms in _SHORT_FORMS.items() for short in forms.split()}
_PARTS = re.compile(r"(?i:h2o|ch4|h2)|[PT](?=in|out)|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


def unit_of(column: Column) -> str:
    """One letter after an underscore is more often a phase or a line than a unit."""
    return column.unit or (
        column.suffix if len(column.suffix) > 1 and units.quantity(column.suffix) != "time" else ""
    )


def _words(name: str, unit: str = "") -> set[str]:
    """
    >>> sorted(_words("TC_Ref03", "K"))
    ['3', 'reformer', 'temperature']
    """
    parts = [part.lower().lstrip("0") for part in _PARTS.findall(name)]
    return {_WORDS.get(part, part) for part in parts} | set((units.quantity(unit) or "").split()[-1:])


def _converts(given: str, wanted: str) -> bool:
    return not given or units.quantity(given) == units.quantity(wanted)


def propose(survey: Survey, base: Profile, given: dict[str, int]) -> dict[str, list[int]]:
    """For each signal, the columns that fit it best; one alone where the match is clear."""
    proposed = {name: [index] for name, index in given.items()}
    for name in base.signals:
        index = None if name in given else survey.finder.find(name)
        if index is not None and index not in given.values():
            proposed[name] = [index]
    words = {i: _words(survey.columns[i].name, unit_of(survey.columns[i])) for i in survey.numeric}
    known = set(_SHORT_FORMS) - {"stack"}
    # The longest names choose first, so that fuel_flow does not take the burner's fuel flow.
    for name in sorted(base.signals, key=lambda name: -name.count("_")):
        if name in proposed:
            continue
        taken = {places[0] for places in proposed.values() if len(places) == 1}
        wanted = _words(name)
        fitting = [
            index
            for index in survey.numeric
            if index not in taken
            and (wanted <= words[index] or wanted - {"stack"} == words[index])
            and _converts(unit_of(survey.columns[index]), base.signals[name].unit)
        ]
        implied = wanted | _IMPLIED.get(name, set())
        plain = [index for index in fitting if not (words[index] - implied) & known]
        proposed[name] = plain if len(plain) == 1 else fitting if len(fitting) > 1 else []
    return {name: proposed[name] for name in base.signals}
