"""Measured public data through the installed command, with default settings."""

import csv
import json
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from msgspec.structs import replace

from agent.core.recording import Recording
from benchmarks.accuracy.common import Row
from fcwatch.inference import open_session
from fcwatch.logs.reader import read_whole
from fcwatch.model import Model, Network, load_model, read_model_file
from fcwatch.profile import ANOMALY, HEALTHY, NO_DATA, SENSOR_FAULT, AlarmRule
from tests.support import Commands

SKAB_TRAINING_ROWS = 400
PHM_LOG = "phm2014/FC1_Ageing_part3.csv"
_HOUR = 3600
_THRESHOLDS = (3, 3.25, 3.5, 3.75, 4, 4.5, 5)
_HOLDS = (3, 6, 9, 12)  # s
_HALVINGS = 200


@dataclass
class Diagnosed:
    model: Path
    alarms: list[dict]
    """The messages that raise one."""
    times: np.ndarray
    diagnoses: np.ndarray

    def count(self, *names):
        return sum(alarm["alarm"] in names for alarm in self.alarms)


def learn(fcwatch, lines, name, *init_options):
    """`init` and `train` on the first lines of a log."""
    (fcwatch.folder / f"{name}.csv").write_bytes(b"".join(lines))
    fcwatch.run("init", f"{name}.csv", "--name", "rig", "--out", f"{name}.yaml", *init_options)
    fcwatch.run("train", f"{name}.yaml", f"{name}.csv", "--out", f"{name}.onnx")
    return fcwatch.folder / f"{name}.onnx"


def diagnose(fcwatch, log, model):
    printed = fcwatch.run("diagnose", log, "--model", model, "--json", "--rows", "rows.csv").stdout
    with (fcwatch.folder / "rows.csv").open() as file:
        rows = list(csv.DictReader(file))
    return Diagnosed(
        model,
        [alarm for alarm in map(json.loads, printed.splitlines()) if alarm["change"] == "raised"],
        np.array([float(row["time"]) for row in rows]),
        np.array([row["diagnosis"] for row in rows]),
    )


def skab(data):
    """SKAB's protocol: fit on each run's first 400 rows without labels, judge the rest, and pool the rows."""
    test = "SKAB (measured), healthy-only"
    logs = sorted((Path(data).resolve() / "skab").glob("*/*.csv"))
    counts, swept, sensor_alarms = [], [], 0
    with TemporaryDirectory() as folder, Commands(folder) as fcwatch:
        for log in logs:
            lines = log.read_bytes().splitlines(keepends=True)
            unlabelled = ("--ignore", "anomaly", "--ignore", "changepoint")
            found = diagnose(
                fcwatch, log, learn(fcwatch, lines[: 1 + SKAB_TRAINING_ROWS], "run", *unlabelled)
            )
            with log.open() as file:
                faulty = np.array([float(row["anomaly"]) > 0 for row in csv.DictReader(file, delimiter=";")])
            counts.append(_counts(found.diagnoses, faulty))
            swept.append([_counts(diagnoses, faulty) for diagnoses in _sweep(found.model, log)])
            sensor_alarms += found.count(SENSOR_FAULT, NO_DATA)
    f1, false = _f1_and_false_alarms(np.array(counts))
    note = f"{len(logs)} runs; the defaults were chosen on these files"
    yield Row(test, "F1", float(f1), least=0.82, note=note)
    yield Row(test, "false alarms, % of healthy rows", float(false), most=10)
    yield Row(test, "sensor_fault and no_data alarms", sensor_alarms, most=0)
    f1, false = _chosen_on_half(np.array(swept))
    note = f"threshold and holds chosen on half the runs, scored on the rest; mean of {_HALVINGS} halvings"
    yield Row(test, "F1, other half", f1, note=note)
    yield Row(test, "false alarms, other half, %", false)


def _counts(diagnoses, faulty):
    """Faulty rows found, healthy rows alarmed, faulty rows and healthy rows."""
    alarmed, faulty = diagnoses[SKAB_TRAINING_ROWS:] == ANOMALY, faulty[SKAB_TRAINING_ROWS:]
    return (alarmed & faulty).sum(), (alarmed & ~faulty).sum(), faulty.sum(), (~faulty).sum()


def _f1_and_false_alarms(counts):
    found, false, faulty, healthy = np.moveaxis(counts.sum(axis=0), -1, 0)
    return 2 * found / (found + false + faulty), 100 * false / healthy


def _sweep(path, log):
    """The diagnoses under each `alarms: anomaly:` that a profile might give; in process, as they are many."""
    card, session = load_model(path).card, open_session(read_model_file(path))
    run = read_whole(log, card.profile)
    for threshold, raise_after, clear_after in product(_THRESHOLDS, _HOLDS, _HOLDS):
        rule = AlarmRule(threshold=threshold, raise_after=raise_after, clear_after=clear_after)
        network = Network(replace(card, profile=replace(card.profile, alarms={ANOMALY: rule})), session)
        yield Recording(Model(network, None, "")).feed(run.times, run.values).diagnoses


def _chosen_on_half(counts):
    random, scored = np.random.default_rng(0), []
    for _ in range(_HALVINGS):
        choosing, scoring = np.array_split(random.permutation(counts), 2)
        f1, false = _f1_and_false_alarms(choosing)
        scored.append(_f1_and_false_alarms(scoring[:, np.where(false <= 10, f1, -false).argmax()]))
    return np.mean(scored, axis=0).tolist()


def phm(data):
    """Train on the first 24 h; judge the other 83 h, and a copy with cell U3 lowered 3% from hour 60."""
    test = "PHM 2014 (measured), healthy-only"
    log = Path(data).resolve() / PHM_LOG
    header, *lines = log.read_bytes().splitlines(keepends=True)
    hours = np.array([float(line.partition(b",")[0]) for line in lines])
    later, lowered = hours >= hours[0] + 24, hours >= hours[0] + 60
    with TemporaryDirectory() as folder, Commands(folder) as fcwatch:
        model = learn(fcwatch, [header, *lines[: later.argmax()]], "first-day")
        found = diagnose(fcwatch, log, model)
        copy = [_lower_u3(line) if low else line for line, low in zip(lines, lowered, strict=True)]
        (fcwatch.folder / "lowered.csv").write_bytes(b"".join([header, *copy]))
        dropped = diagnose(fcwatch, "lowered.csv", model)
    alarms = sum(alarm["time"] >= found.times[later][0] for alarm in found.alarms)
    yield Row(test, "alarms in the other 83 h", alarms, most=2, note="the defaults were chosen on this file")
    yield Row(test, "time not healthy, %", 100 * float(np.mean(found.diagnoses[later] != HEALTHY)), most=5)
    yield Row(test, "sensor_fault and no_data alarms", found.count(SENSOR_FAULT, NO_DATA), most=0)
    onset = hours[lowered][0] * _HOUR
    delays = [
        alarm["time"] - onset
        for alarm in dropped.alarms
        if alarm["alarm"] == ANOMALY and alarm["time"] >= onset and alarm["evidence"][0]["signal"] == "U3"
    ]
    yield Row(test, "minutes to name U3, lowered 3%", min(delays, default=np.inf) / 60, most=10)


def _lower_u3(line):
    cells = line.split(b",")
    cells[3] = b"%.3f" % (0.97 * float(cells[3]))
    return b",".join(cells)
