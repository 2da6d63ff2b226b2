"""Waiting on a condition, where nothing announces it."""

import socket
import time

TIMEOUT = 60.0  # seconds; only a failing test waits this long, so it allows for a loaded machine


def wait_until(condition, timeout=TIMEOUT, what="the condition"):
    """Return the first true value of `condition()`. `what` may be a function, called on failure."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what() if callable(what) else what}")
        time.sleep(pause)
        pause = min(1.5 * pause, 0.1)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
