"""Runs a job that has no end of its own."""

import asyncio
import contextlib
import signal
from collections.abc import Coroutine
from typing import Any


def run_until_stopped(job: Coroutine[Any, Any, None]) -> None:
    """Return after SIGTERM, once the job has cleaned up. A task's error is raised bare, not in a group."""

    async def run() -> None:
        task = asyncio.create_task(job)
        with contextlib.suppress(NotImplementedError):  # Windows
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        await task

    try:
        asyncio.run(run())
    except asyncio.CancelledError:
        pass
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
