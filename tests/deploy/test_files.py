import os
import re
import shutil
import subprocess
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from agent.setup import Launch
from tests.deploy.sites import DEPLOY, shipped
from tests.support.command import FCWATCH
from tests.support.plugin import require


@pytest.mark.parametrize("name", ["fcwatch.service", "fcwatch-dashboard.service"])
def test_unit_is_valid_and_sandboxed(name, tmp_path):
    analyze = require(shutil.which("systemd-analyze"), "systemd is not installed")
    unit = tmp_path / name
    unit.write_text(shipped(f"systemd/{name}", {"/opt/fcwatch/current/bin/fcwatch": FCWATCH}))
    verified = subprocess.run([analyze, "verify", unit], capture_output=True, text=True)
    assert (verified.returncode, name in verified.stderr) == (0, False), verified.stderr
    subprocess.run([analyze, "security", "--offline=true", "--threshold=25", unit], check=True)


def test_example_configs_load(make_site):
    assert Launch(DEPLOY / "examples/config.yaml").load().plant_names == ("pemfc", "sofc")
    login = make_site("hall", "agent").login("agent")
    files = {"password_file": login.password_file, "ca_file": login.ca_file}
    assert Launch(DEPLOY / "examples/hall.yaml", broker=files).load().filters == {"sofc/+"}


def test_installer_stops_at_once_on_a_32_bit_system(tmp_path):
    # With only these on the PATH, the installer could change nothing even if it went on.
    for tool in ("bash", "dirname", "realpath"):
        (tmp_path / tool).symlink_to(require(shutil.which(tool), f"{tool} is not installed"))
    (tmp_path / "getconf").write_text("#!/bin/sh\necho 32\n")
    (tmp_path / "getconf").chmod(0o755)
    done = subprocess.run(
        [DEPLOY / "install.sh"], env=os.environ | {"PATH": str(tmp_path)}, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert re.fullmatch(r"fcwatch: this system is 32-bit, .*64-bit.*\n", done.stderr)


def test_constraints_pin_every_dependency_within_its_range():
    lines = (DEPLOY.parent / "constraints.txt").read_text().splitlines()
    pairs = [re.fullmatch(r"([\w.-]+)==([\w.]+)", line).groups() for line in lines if line[0] != "#"]
    pins = {canonicalize_name(name): version for name, version in pairs}
    project = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())["project"]
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for wanted in map(Requirement, group):
            assert wanted.name == "fcwatch" or pins[canonicalize_name(wanted.name)] in wanted.specifier
