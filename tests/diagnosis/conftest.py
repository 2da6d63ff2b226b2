import pytest

from fcwatch.model import load_model
from simulator_bridge import pemfc, sofc
from simulator_bridge.scenario import Fault


@pytest.fixture(scope="session")
def pemfc_model():
    return load_model("pemfc")


@pytest.fixture(scope="session")
def sofc_model():
    return load_model("sofc")


@pytest.fixture(scope="session")
def healthy():
    return pemfc.simulate([pemfc.Scenario(11, 240)])[0]


@pytest.fixture(scope="session")
def leaking():
    """The healthy run's loads and noise, with an air leak from 100 s."""
    return pemfc.simulate([pemfc.Scenario(11, 240, faults=(Fault("air_leak", 100, 0.2),))])[0]


@pytest.fixture(scope="session")
def ruptured():
    return sofc.simulate([sofc.Scenario(12, 2400, faults=(Fault("heat_exchanger_rupture", 1800),))])[0]
