"""Reads the clocks, which the core is only ever told."""

import time

from agent.core.alarms import Now


def clocks() -> Now:
    return Now(time.time(), time.monotonic())
