import contextlib
import shutil

import pytest

from tests.deploy.sites import Site
from tests.support import find_mosquitto
from tests.support.plugin import require


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def make_site(tmp_path, stack):
    """make_site(name, *users) gives a broker with the shipped config, ready to start."""
    require(find_mosquitto() and shutil.which("mosquitto_passwd"), "mosquitto is not installed")
    require(shutil.which("openssl"), "openssl is not installed")
    return lambda name, *users: stack.push(Site(tmp_path / name, *users))
