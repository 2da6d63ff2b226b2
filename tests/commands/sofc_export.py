"""A simulated SOFC log dressed as a PLC's export: 82 columns, its own tags and units, and a labels file.

`python -m tests.commands.sofc_export FOLDER` writes export.csv and labels.csv there.
"""

import sys
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from agent.offline.tally import stretches_of
from simulator_bridge.scenario import Fault
from simulator_bridge.sofc import CARBON, RUPTURE, Scenario, simulate

UNIT_SEED = 31
_START = datetime(2026, 3, 16, 6, tzinfo=UTC).timestamp()
_WORDS = {"healthy": "Normal", CARBON: "Carbon deposition", RUPTURE: "Heat exchanger rupture"}

# In the order of the sofc profile: tag, unit, and the scale and offset from the profile's unit.
TAGS = [
    ("FT101", "sccm", 1000, 0),
    ("FT102", "sccm", 1000, 0),
    ("Ref_Air_Flow", "m³/h", 0.06, 0),
    ("Bypass_Air_Flow", "m³/h", 0.06, 0),
    ("H2O_Flow", "mL/h", 60, 0),
    *((f"TC_Ref{n:02}", "K", 1, 273.15) for n in range(1, 6)),
    *((f"TC_HX{n:02}", "K", 1, 273.15) for n in range(1, 7)),
    *((f"TC_Burn{n:02}", "°F", 1.8, 32) for n in range(1, 8)),
    ("I_Stack", "A", 1, 0),
    ("U_Stack", "mV", 1000, 0),
]


def tagged_run(seed, duration, *faults):
    """A run of the exported unit, and its readings in the PLC's units."""
    (run,) = simulate([Scenario(seed, duration, faults, unit_seed=UNIT_SEED, exchanger="exhaust_air")])
    scales, offsets = np.array([tag[2:] for tag in TAGS]).T
    return run, (run.values * scales + offsets).round(3)


def write_export(folder):
    run, readings = tagged_run(101, 86_400, Fault(CARBON, 57_600, 0.4), Fault(RUPTURE, 75_600))
    random, rows = np.random.default_rng(0), len(run.times)
    columns = {f"{tag} [{unit}]": column for (tag, unit, *_), column in zip(TAGS, readings.T, strict=True)}
    columns |= {f"XV{200 + n}": (run.times // (500 * n)) % 2 for n in range(1, 21)}
    columns |= {f"Limit_{n:02}": np.full(rows, 10.0 * n) for n in range(1, 23)}
    columns |= {f"PT{300 + n} [kPa]": (105 + random.normal(size=rows)).round(1) for n in range(1, 13)}
    columns["Scan_Count"] = np.arange(rows)
    stamps = [f"{datetime.fromtimestamp(_START + time, UTC):%d.%m.%Y %H:%M:%S}" for time in run.times]
    numbers = ";".join(["%g"] * len(columns))
    lines = [
        f"{stamp};AUTO;{(numbers % tuple(row)).replace('.', ',')}"
        for stamp, row in zip(stamps, np.column_stack(list(columns.values())).tolist(), strict=True)
    ]
    header = ["Simulated SOFC rig, data export", ";".join(["Timestamp", "Mode", *columns])]
    (folder / "export.csv").write_text("\n".join([*header, *lines, ""]), encoding="cp1252", newline="\r\n")
    spans = [f"{stamps[a]},{stamps[b - 1]},{_WORDS[run.labels[a]]}" for a, b in stretches_of(run.labels)]
    (folder / "labels.csv").write_text("\n".join(["start,end,label", *spans, ""]))


if __name__ == "__main__":
    write_export(Path(sys.argv[1]))
