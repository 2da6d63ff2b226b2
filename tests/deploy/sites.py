"""The files in deploy/mosquitto, started for real. Only paths, ports and blanks to fill in are changed."""

import contextlib
import select
import socket
import struct
import subprocess
import threading
from pathlib import Path

from fcwatch.broker import Broker
from tests.support import Mosquitto, free_port

DEPLOY = Path(__file__).parents[2] / "deploy"


def shipped(name, changes):
    text = (DEPLOY / name).read_text()
    for old, new in changes.items():
        assert old in text, f"{name} no longer has {old!r}"
        text = text.replace(old, str(new))
    return text


def make_credentials(folder, *users, options=()):
    options = [*options, *(part for user in users for part in ("--user", user))]
    subprocess.run([DEPLOY / "mosquitto/credentials.sh", folder, *options], check=True)


class Site(Mosquitto):
    """A broker as the installer sets it up."""

    def __init__(self, folder, *users):
        super().__init__(folder)
        self.credentials, self.tls_port = self.folder / "credentials", free_port()
        make_credentials(self.credentials, *users)
        changes = {
            "/etc/mosquitto/fcwatch": self.credentials,
            "listener 1883 127.0.0.1": "",  # Mosquitto writes this one itself
            "listener 8883": f"listener {self.tls_port} 127.0.0.1",
        }
        self.config = shipped("mosquitto/fcwatch.conf", changes)

    def login(self, user):
        return Broker(
            url=f"mqtts://127.0.0.1:{self.tls_port}",
            username=user,
            password_file=str(self.credentials / f"private/{user}.password"),
            ca_file=str(self.credentials / "ca.crt"),
        )

    def options(self, user):
        login = self.login(user)
        files = ("--password-file", login.password_file, "--ca-file", login.ca_file)
        return ("--broker", login.url, "--username", user, *files)

    def bridge_to(self, central, port):
        changes = {
            "central.example.com:8883": f"127.0.0.1:{port}",
            "/etc/mosquitto/fcwatch/central-ca.crt": central.credentials / "ca.crt",
            "CHANGE-ME": Path(central.login("bridge").password_file).read_text().strip(),
            "#remote_clientid gateway-north": f"remote_clientid {self.folder.name}",
            "restart_timeout 5 120": "restart_timeout 1 1",
        }
        self.config += shipped("mosquitto/bridge.conf", changes)


class Link:
    """A relay to a loopback port, which can fail as a radio link does: first silently, then for good."""

    def __init__(self, target):
        self.state = "up"
        """`mute` swallows what is sent; `down` hangs up."""
        self.swallowed = self.refused = 0
        self._target = target
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._ends = {}
        self._thread = threading.Thread(target=self._relay)

    def _relay(self):
        while self.state != "closed":
            for end in select.select([self._listener, *self._ends], [], [], 0.05)[0]:
                if end is self._listener:
                    self._accept()
                elif end in self._ends:
                    self._forward(end)
            while self._ends and self.state in ("down", "closed"):
                self._hang_up(next(iter(self._ends)))

    def _accept(self):
        near, _ = self._listener.accept()
        if self.state == "up":
            with contextlib.suppress(ConnectionError):
                far = socket.create_connection(("127.0.0.1", self._target))
                self._ends |= {near: far, far: near}
                return
        self.refused += 1
        # A reset, as mosquitto 2.0.11 hangs for good if an orderly close comes ahead of its TLS handshake.
        near.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        near.close()

    def _forward(self, end):
        with contextlib.suppress(ConnectionError):
            if chunk := end.recv(65536):
                if self.state == "up":
                    self._ends[end].sendall(chunk)
                else:
                    self.swallowed += len(chunk)
                return
        self._hang_up(end)

    def _hang_up(self, end):
        other = self._ends.pop(end)
        del self._ends[other]
        end.close()
        other.close()

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.state = "closed"
        self._thread.join()
        self._listener.close()
