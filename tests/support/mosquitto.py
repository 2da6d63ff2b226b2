"""A real mosquitto on a loopback port of its own."""

import getpass
import os
import shutil
import signal
import subprocess
from pathlib import Path

from fcwatch.broker import Broker
from tests.support.waiting import TIMEOUT, free_port, wait_until


def find_mosquitto():
    """FCWATCH_MOSQUITTO, or the one installed; None without one."""
    path = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", "/usr/local/sbin"])
    return shutil.which(os.environ.get("FCWATCH_MOSQUITTO", "mosquitto"), path=path)


class Mosquitto:
    """`persistence` and `config` (more lines for mosquitto.conf) may be changed before any start."""

    def __init__(self, folder, *, persistence=False, config=""):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.persistence = persistence
        self.config = config
        self.port = free_port()
        self.process = None

    @property
    def url(self):
        return f"mqtt://127.0.0.1:{self.port}"

    @property
    def broker(self):
        return Broker(url=self.url)

    @property
    def log(self):
        return (self.folder / "mosquitto.log").read_text(errors="replace")

    def start(self):
        """Return once the broker listens. The port stays the same from one start to the next."""
        lines = [
            f"user {getpass.getuser()}",  # or root would become a user who cannot write to the folder
            f"persistence {str(self.persistence).lower()}",
            f"persistence_location {self.folder}/",
            f"listener {self.port} 127.0.0.1",
            "" if "allow_anonymous" in self.config else "allow_anonymous true",
            self.config,
        ]
        file = self.folder / "mosquitto.conf"
        file.write_text("\n".join(lines) + "\n")
        with (self.folder / "mosquitto.log").open("wb") as log:
            self.process = subprocess.Popen([find_mosquitto(), "-c", file], stdout=log, stderr=log)
        wait_until(lambda: " running" in self.log or self.process.poll() is not None, what="mosquitto")
        if self.process.poll() is not None:
            raise RuntimeError(f"mosquitto did not start:\n{self.log}")
        return self

    def stop(self, *, kill=False):
        """A killed broker saves nothing, as in a power cut."""
        if self.process is not None:
            self.process.send_signal(signal.SIGKILL if kill else signal.SIGTERM)
            self.process.send_signal(signal.SIGCONT)  # in case a test has paused it
            self.process.wait(TIMEOUT)
            self.process = None

    def restart(self, *, kill=False):
        self.stop(kill=kill)
        return self.start()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop(kill=True)
