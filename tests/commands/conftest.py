import numpy as np
import pytest

from tests.support import Commands

PROFILE = """\
name: pump
period: 1
signals:
  load: {unit: A, input: true}
  flow: {unit: L/min}
  heat: {unit: K}
  shake: {unit: g}
"""


def write_pump_log(path, seed, rows=900, fault=None, label="leak", labelled=True):
    """A made-up pump whose flow and heat follow its load. From row `fault` on, the flow is low."""
    random = np.random.default_rng(seed)
    load = np.resize(random.permutation(np.linspace(10, 20, 6)), rows // 10).repeat(10)
    faulty = np.arange(rows) >= (rows if fault is None else fault)
    values = np.column_stack([load, 3 * load - 4 * faulty, 300 + load, 1 + 0 * load])
    values += random.normal(0, 0.2, values.shape)
    names = np.where(faulty, label, "healthy")
    lines = [
        f"{time},{','.join(f'{value:.4f}' for value in row)}{f',{name}' * labelled}\n"
        for time, (row, name) in enumerate(zip(values, names, strict=True))
    ]
    path.write_text(f"time (s),load,flow,heat,shake{',label' * labelled}\n{''.join(lines)}")
    return path


@pytest.fixture
def pump_log(tmp_path):
    """pump_log(name, seed, ...) writes a log beside pump.yaml, in the folder where commands run."""
    (tmp_path / "pump.yaml").write_text(PROFILE)
    return lambda name, *args, **options: write_pump_log(tmp_path / name, *args, **options)


@pytest.fixture(scope="session")
def pemfc_logs(tmp_path_factory):
    """One simulated unit: a healthy log, a log with a leak from 60 s, and the model calibrated for it."""
    folder = tmp_path_factory.mktemp("pemfc")
    with Commands(folder) as fcwatch:
        simulate = ("simulate", "pemfc", "--unit-seed", 5, "--out")
        fcwatch.run(*simulate, "healthy.csv", "--seed", 1, "--duration", 300)
        fcwatch.run(*simulate, "leak.csv", "--seed", 2, "--duration", 120, "--fault", "air_leak@60:0.2")
        fcwatch.run("calibrate", "healthy.csv", "--model", "pemfc", "--out", "unit.onnx")
    return folder / "healthy.csv", folder / "leak.csv", folder / "unit.onnx"
