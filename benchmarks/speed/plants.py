"""The simulated PEMFC units that feed the agent and its peers, and the models of both."""

import functools
import warnings
from pathlib import Path

import msgspec
import numpy as np
from skl2onnx import to_onnx
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from agent.core.calibration import calibrate_model
from agent.core.recording import Recording
from benchmarks.faults.rig import as_samples
from fcwatch.model import CALIBRATION_KEY, load_model, parse_model, read_model_file, with_metadata
from simulator_bridge import pemfc
from simulator_bridge.scenario import Fault

KINDS = 10  # of unit; larger fleets repeat them
SECONDS, ONSET = 600, 120
PEER_SUPPORT = 500
START = 1.7e9


def _scenarios(seed, seconds, faults=lambda _kind: ()):
    return [pemfc.Scenario(seed + n, seconds, faults(n), unit_seed=9100 + n) for n in range(KINDS)]


@functools.cache
def _runs():
    """For each kind of unit: a run to calibrate on, a healthy one, and one with a fault."""
    faults = list(pemfc.FAULTS)
    scenarios = [
        *_scenarios(9200, SECONDS),
        *_scenarios(9300, SECONDS),
        *_scenarios(9400, 2 * ONSET, lambda n: (Fault(faults[n % len(faults)], onset=ONSET, size=0.2),)),
    ]
    runs = pemfc.simulate(scenarios)
    return runs[:KINDS], runs[KINDS:-KINDS], runs[-KINDS:]


@functools.cache
def _samples(kind, faulty):
    return as_samples("pemfc", _runs()[1 + faulty][kind])


@functools.cache
def _calibration(kind):
    run = _runs()[0][kind]
    return calibrate_model(load_model("pemfc"), "healthy.csv", run.times, run.values)


def calibrated_model(number):
    """A file's bytes, as `fcwatch calibrate` writes them. No two units have the same."""
    calibration = msgspec.structs.replace(_calibration(number % KINDS), log=f"u{number}.csv")
    return with_metadata(read_model_file("pemfc"), CALIBRATION_KEY, calibration)


@functools.cache
def first_alarm(kind):
    """The index of the sample that raises the faulty run's alarm."""
    run = _runs()[2][kind]
    findings = Recording(parse_model(calibrated_model(kind), "")).feed(run.times, run.values).findings
    return int(np.searchsorted(run.times, findings[0].time))


def configure_units(folder, count):
    """The config's `units`, each with a model file of its own."""
    folder = Path(folder) / "models"
    folder.mkdir(exist_ok=True)
    for number in range(count):
        if not (file := folder / f"u{number}.onnx").exists():
            file.write_bytes(calibrated_model(number))
    return {f"pemfc/u{number}": {"model": str(folder / f"u{number}.onnx")} for number in range(count)}


class Unit:
    def __init__(self, number, faulty=False):
        self.number, self.topic = number, f"fcwatch/pemfc/u{number}/telemetry"
        self.count = 0
        self._samples = _samples(number % KINDS, faulty)

    def message(self, size=1):
        """The topic and payload of the next samples. The recording comes round again after a gap."""
        samples = []
        for index in range(self.count, self.count + size):
            lap, row = divmod(index, len(self._samples))
            samples.append({"time": START + 100 * lap + index / 10, **self._samples[row]})
        self.count += size
        return self.topic, msgspec.json.encode(samples if size > 1 else samples[0])


@functools.cache
def peer_model():
    """A scaler and an SVC on raw samples, as skl2onnx exports them, and its number of support vectors."""
    faults = [(), *((Fault(name, onset=0, size=0.1),) for name in pemfc.FAULTS)]
    runs = pemfc.simulate(_scenarios(9500, 100, lambda n: faults[n % len(faults)]))
    values = np.concatenate([run.values for run in runs]).astype(np.float32)
    codes = np.concatenate([np.full(len(run.times), n % len(faults)) for n, run in enumerate(runs)])
    order = np.random.default_rng(0).permutation(len(codes))
    for size in range(PEER_SUPPORT, len(order), 25):
        pipeline = make_pipeline(StandardScaler(), SVC(C=100)).fit(values[order[:size]], codes[order[:size]])
        if len(pipeline[-1].support_) >= PEER_SUPPORT:
            break
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # skl2onnx reads SVC.probA_
        return to_onnx(pipeline, values[:1]).SerializeToString(), len(pipeline[-1].support_)
