"""Other fcwatch commands, run as child processes that do not outlive their block."""

import asyncio
import contextlib
import logging
import sys
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

from fcwatch.errors import OperationError

GRACE = 10.0  # s from SIGTERM to SIGKILL
KEPT_LINES = 40

log = logging.getLogger(__name__)


class Children:
    """They stay in our process group, so that whatever kills the group leaves none behind."""

    def __init__(self, shared_arguments: Sequence[str]) -> None:
        self._shared = shared_arguments
        self._failure: asyncio.Future[Any] = asyncio.get_running_loop().create_future()

    @contextlib.asynccontextmanager
    async def running(
        self, *arguments: str, on_log: Callable[[str], None] | None = None
    ) -> AsyncIterator[None]:
        """The command writes to our stdout. Its log goes to `on_log`, and its end to ours if it fails."""
        # -P keeps a folder of the user's named `agent` from being imported.
        command = [sys.executable, "-P", "-m", "fcwatch", *arguments, *self._shared]
        process = await asyncio.create_subprocess_exec(
            *command, stdin=asyncio.subprocess.DEVNULL, stderr=asyncio.subprocess.PIPE
        )
        watcher = asyncio.create_task(self._watch(arguments[0], process, on_log))
        try:
            yield
        finally:
            try:
                with contextlib.suppress(ProcessLookupError):
                    process.terminate()
                await asyncio.wait([watcher], timeout=GRACE)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    process.kill()
                await process.wait()

    async def while_all_run(self, job: asyncio.Future[object], seconds: float) -> bool:
        """Wait for `job`, and say whether it finished in time. A child that ends meanwhile is an error."""
        await asyncio.wait([job, self._failure], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if self._failure.done():
            failure, its_log = self._failure.result()
            log.error("%s", its_log)
            raise OperationError(f"{failure}; its last lines are above")
        return job.done()

    async def _watch(
        self, name: str, process: asyncio.subprocess.Process, on_log: Callable[[str], None] | None
    ) -> None:
        assert process.stderr
        tail: deque[str] = deque(maxlen=KEPT_LINES)
        async for line in process.stderr:
            tail.append(line.decode(errors="replace").rstrip())
            if on_log:
                on_log(tail[-1])
        code = await process.wait()
        if not self._failure.done():
            self._failure.set_result((f"`fcwatch {name}` ended with exit code {code}", "\n".join(tail)))
