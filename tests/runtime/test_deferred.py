"""The agent leaves a module that paho hardly uses unloaded, yet it works when it is needed."""

import subprocess
import sys

SCRIPT = """
import sys
from fcwatch.cli import fcwatch
fcwatch.get_command(None, "run")
assert "paho.mqtt.client" in sys.modules and "http.client" not in sys.modules
import urllib.request
assert urllib.request.pathname2url("a b") == "a%20b"
from urllib.request import Request
assert Request is urllib.request.Request and "http.client" in sys.modules
"""


def test_a_deferred_module_loads_at_its_first_use():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
