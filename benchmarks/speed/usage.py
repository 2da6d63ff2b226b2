"""What a process has used, as Linux counts it."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from tests.support.command import FCWATCH

# A child's peak memory starts at its parent's, so a bare interpreter starts each command.
_LAUNCHER = """
import os, sys, time
began = time.monotonic()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(time.monotonic() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""
ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "PYTHONDONTWRITEBYTECODE": "",  # an installed program has its bytecode
}
PEERS = Path(__file__).parent / "peers"


class Usage(NamedTuple):
    wall: float
    cpu: float
    mebibytes: float


def run_program(*arguments):
    command = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | ENVIRONMENT)
    if done.returncode:
        raise RuntimeError(f"{' '.join(command[4:])} failed:\n{done.stderr}")
    return Usage(*map(float, done.stdout.split()))


def run_command(*arguments):
    return run_program(FCWATCH, *arguments)


def cpu_seconds(process):
    """Of all its threads, to the nanosecond. The clock's id is the one that clock_getcpuclockid gives."""
    return time.clock_gettime(~process.pid << 3 | 2)


def peak_mebibytes(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024
