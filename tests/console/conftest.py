import pytest


@pytest.fixture
def dashboard(fcwatch, mosquitto):
    """dashboard(*options) starts one, and gives its process with the address in `url`."""

    def start(*options, **settings):
        process = fcwatch.spawn("dashboard", "--broker", mosquitto.url, "--port", 0, *options, **settings)
        process.url = process.wait_for(r"Dashboard at (\S+)\n")[1]
        return process

    return start
