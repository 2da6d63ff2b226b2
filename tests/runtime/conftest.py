import contextlib

import pytest

from benchmarks.faults.rig import Rig


@pytest.fixture
def make_rig(fcwatch, mosquitto):
    """make_rig(name, **config) gives an agent's config and folder, ready to start."""
    with contextlib.ExitStack() as stack:
        yield lambda name="gateway", **config: stack.enter_context(Rig(fcwatch, mosquitto, name, **config))


@pytest.fixture
def calibrated(fcwatch, tmp_path):
    """The shipped SOFC model, calibrated on the rig's unit."""
    fcwatch.run("simulate", "sofc", "--seed", 9003, "--duration", 20_000, "--out", "healthy.csv")
    fcwatch.run("calibrate", "healthy.csv", "--model", "sofc", "--out", "a1.onnx")
    return tmp_path / "a1.onnx"
