"""Keeps count of what the agent has taken in, and holds a fast sender back.

A broker acknowledges a message and then drops it if the subscriber's queue is full. So only the agent's own
`Progress` messages show that a sample arrived.
"""

import asyncio
import contextlib
import logging
import math
import time
from collections import deque
from collections.abc import Callable

from fcwatch.errors import OperationError
from fcwatch.messages import Progress
from fcwatch.text import harmless

# Unconfirmed at any time. mosquitto queues 1,000 messages for a client by default.
WINDOW_MESSAGES = 50
WINDOW_SAMPLES = 10_000
FIRST_ANSWER = 10.0  # s to wait for an agent that is required
OPTIONAL_ANSWER = 4.0  # s to wait for one that is not: a plant goes on while its agent restarts

log = logging.getLogger(__name__)


class Receipts:
    """With `required`, a missing agent or a lost sample is an error.

    Otherwise they are warnings, as a plant goes on whoever listens; but a run at full speed is there only to
    feed the agent, so an agent that has answered it once is required from then on.
    """

    def __init__(self, plant: str, unit: str, *, speed: float, required: bool, patience: float) -> None:
        self.sent = 0
        self._plant, self._unit = plant, unit
        self._speed = speed
        self._required = required
        self._patience = patience
        self._progress: Progress | None = None
        self._given_up = False
        self._written_off = 0  # samples sent while no agent was counting
        self._unconfirmed: deque[int] = deque()  # `sent` after each such message
        self._last_news = time.monotonic()
        self._news = asyncio.Event()

    @property
    def strict(self) -> bool:
        return self._required or (self._speed == math.inf and self._progress is not None)

    @property
    def taken(self) -> int:
        return self._progress.samples if self._progress else 0

    def note_sending(self, samples: int) -> None:
        if not self._unconfirmed:
            self._last_news = time.monotonic()
        self.sent += samples
        if not self._given_up:
            self._unconfirmed.append(self.sent)

    def note_progress(self, progress: Progress) -> None:
        if progress.refused is not None:
            raise OperationError(f"the agent refuses {self._name}: {harmless(progress.refused)}")
        restarted = progress.samples < self.taken
        if restarted and self.strict:
            raise OperationError(
                f"the agent's count for {self._name} fell from {self.taken:,} to {progress.samples:,}: "
                "it has restarted, or two agents serve this unit; run this again"
            )
        joined = self._progress is None and not self._holds_back
        if restarted or joined or self._given_up:
            self._written_off = self.sent - progress.samples
        if progress != self._progress:
            self._last_news = time.monotonic()
        self._progress, self._given_up = progress, False
        while self._unconfirmed and self._unconfirmed[0] <= self.taken + self._written_off:
            self._unconfirmed.popleft()
        self._news.set()

    async def wait_for_room(self) -> None:
        """Return when the next message may go."""
        if self._unconfirmed and time.monotonic() > self._deadline:
            await asyncio.sleep(0.1)  # the silence may be our own, after Ctrl-Z: read what has come first
            if self._unconfirmed and time.monotonic() > self._deadline:
                self._give_up()
        await self._wait_until(self._has_room)

    async def wait_for_finish(self) -> None:
        """After the run's end is sent: check the totals."""
        if not self._unconfirmed:
            self._last_news = time.monotonic()
        await self._wait_until(lambda: self._progress is not None and self._progress.finished)
        if self._given_up:
            log.info("Sent %s samples", f"{self.sent:,}")
        elif self.taken == self.sent:
            log.info("The agent took in all %s samples", f"{self.sent:,}")
        else:
            self._complain(f"{self._totals}; see its log and the broker's for what was rejected or dropped")

    @property
    def _name(self) -> str:
        return f"{self._plant}/{self._unit}"

    @property
    def _totals(self) -> str:
        return f"the agent took in {self.taken:,} of the {self.sent:,} samples sent to {self._name}"

    @property
    def _holds_back(self) -> bool:
        answered = self._progress is not None
        return self._required or self._speed == math.inf or (answered and self._speed > 1)

    @property
    def _deadline(self) -> float:
        return self._last_news + self._longest_silence

    @property
    def _longest_silence(self) -> float:
        if not self.strict:
            return min(OPTIONAL_ANSWER, self._patience)
        return self._patience if self._progress else min(FIRST_ANSWER, self._patience)

    def _has_room(self) -> bool:
        if self._required and self._progress is None:
            return not self._unconfirmed
        ahead = self.sent - self.taken - self._written_off
        return not self._holds_back or (len(self._unconfirmed) < WINDOW_MESSAGES and ahead < WINDOW_SAMPLES)

    async def _wait_until(self, condition: Callable[[], bool]) -> None:
        while not (self._given_up or condition()):
            if (left := self._deadline - time.monotonic()) <= 0:
                self._give_up()
                return
            self._news.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(left):
                    await self._news.wait()

    def _give_up(self) -> None:
        if self._progress is None:
            self._complain(
                f"no agent is listening to {self._name}; "
                f"start `fcwatch run` on this broker, with a model of the plant {self._plant}"
            )
        else:
            silence = self._longest_silence
            self._complain(f"{self._totals}, then fell silent for {silence:g} s; check that it runs")
        self._given_up = True
        self._unconfirmed.clear()

    def _complain(self, problem: str) -> None:
        if self.strict:
            raise OperationError(problem)
        log.warning("Warning: %s", problem)
