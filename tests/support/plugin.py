"""The fixtures that every test can ask for."""

import contextlib
import os
from pathlib import Path

import pytest

from tests.support import Commands, Mosquitto, Subscriber, find_mosquitto


def require(found, reason):
    """Skip a test that lacks a program, except in CI, where no such test may go unrun."""
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    return found


@pytest.fixture
def start_mosquitto(tmp_path_factory):
    """start_mosquitto(persistence=False, config="") gives a running broker."""
    require(find_mosquitto(), "mosquitto is not installed")
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(
            Mosquitto(tmp_path_factory.mktemp("mosquitto"), **options)
        )


@pytest.fixture
def mosquitto(start_mosquitto):
    return start_mosquitto()


@pytest.fixture
def subscribe(request):
    """subscribe(*filters) gives a Subscriber on the `mosquitto` fixture, or on `broker=`."""
    with contextlib.ExitStack() as stack:

        def connect(*filters, broker=None, **options):
            broker = broker or request.getfixturevalue("mosquitto").broker
            return stack.enter_context(Subscriber(broker, *filters, **options))

        yield connect


@pytest.fixture
def fcwatch(tmp_path):
    """The installed command, run in the test's tmp_path."""
    with Commands(tmp_path) as commands:
        yield commands


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    folder = os.environ.get("FCWATCH_DATA")
    if not folder:
        pytest.skip("FCWATCH_DATA does not name the folder of public data sets")
    assert Path(folder).is_dir(), f"FCWATCH_DATA={folder} is not a folder"
    return Path(folder).resolve()
