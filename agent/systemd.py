"""Tells systemd how the agent is, by the protocol of sd_notify(3). Does nothing outside systemd."""

import os
import socket
from contextlib import suppress


def notify(*lines: str) -> None:
    address = os.environ.get("NOTIFY_SOCKET", "")
    if address[:1] not in ("/", "@"):
        return
    with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
        sock.setblocking(False)
        sock.sendto("\n".join(lines).encode(), "\0" + address[1:] if address[0] == "@" else address)
