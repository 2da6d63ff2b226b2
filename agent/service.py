"""The running agent: its tasks, its signals and its status. If any task dies, the whole ends."""

import asyncio
import gc
import logging
import secrets
import signal
import time
from typing import NoReturn

from agent.clock import clocks
from agent.control import Control, State
from agent.core.alarms import Numbering
from agent.core.monitor import Monitor
from agent.diagnoses import Diagnoses
from agent.fleet import Fleet
from agent.incidents import IncidentFolder
from agent.intake import Intake, Rest
from agent.journal import Journal
from agent.outbox import FULL, Outbox
from agent.peers import Peers
from agent.router import Router
from agent.setup import Launch, Setup
from agent.systemd import notify
from agent.unit import Shared
from fcwatch.broker import reconnecting
from fcwatch.errors import InputError
from fcwatch.messages import Status
from fcwatch.text import harmless

TICK = 0.4  # seconds; under a PEMFC hop, so that its units are judged before they become urgent
FOLLOW_UP = 0.1  # seconds; for work that is left when the messages stop
LAGGING = 5.0  # seconds of lag that count as a problem
FAREWELL = 3.0  # seconds that stopping waits for the broker

log = logging.getLogger(__name__)


class Service:
    def __init__(self, launch: Launch, setup: Setup, journal: Journal) -> None:
        self._launch = launch
        self._journal = journal
        self._instance = secrets.token_hex(4)
        self._outbox = Outbox(journal, setup.broker.topics)
        self._incidents = IncidentFolder(setup.state_dir, setup.config.limits.incident_megabytes)
        numbering = Numbering(setup.agent, self._instance, journal.sequence)
        self._shared = Shared(setup, Monitor(), numbering, self._outbox, self._incidents)
        self._fleet = Fleet(self._shared, journal.units)
        self._peers = Peers(setup.agent, self._instance)
        self._router = Router(self._fleet, self._publish, lambda: self._control.report())
        self._intake = Intake(setup.agent, self._router.receive, self._after_batch, self._on_subscribed)
        self._intake.listen_to(self._router.filters)
        self._diagnoses = Diagnoses(self._fleet, self._intake)
        self._control = Control(self._fleet, self._peers, self._status, self._router.reject)
        self._stop, self._reload = asyncio.Event(), asyncio.Event()
        self._follow_up: asyncio.TimerHandle | None = None
        self._intake_problem: str | None = None
        self._reload_problem: str | None = None

    async def run(self) -> None:
        loop, broker = asyncio.get_running_loop(), self._shared.setup.broker
        loop.add_signal_handler(signal.SIGTERM, self._stop.set)
        loop.add_signal_handler(signal.SIGINT, self._stop.set)
        loop.add_signal_handler(signal.SIGHUP, self._reload.set)
        gc.freeze()  # what is loaded by now lives for good, so the collector need not walk it
        async with asyncio.TaskGroup() as tasks:
            committing = tasks.create_task(self._outbox.commit())
            control = tasks.create_task(reconnecting(broker, self._control.session))
            jobs = (
                self._take_in(),
                self._keep_time(),
                self._keep_reloading(),
                self._incidents.keep_writing(self._outbox.spare_the_disk),
            )
            working = [tasks.create_task(job) for job in jobs]
            notify("READY=1")
            await self._stop.wait()
            notify("STOPPING=1")
            for task in working:
                task.cancel()
            await self._wind_up(control)
            control.cancel()
            committing.cancel()
        await self._outbox.close()

    async def _wind_up(self, control: asyncio.Task[None]) -> None:
        self._intake.hand_over()
        self._fleet.step()
        for unit in self._fleet.units.values():
            unit.flush_incidents()
        if self._control.connected:
            await self._outbox.emptied(FAREWELL)
        self._control.leave()
        if self._control.connected:
            await asyncio.wait([control], timeout=FAREWELL)
        await self._incidents.write_waiting()

    async def _take_in(self) -> None:
        # Latches that only the broker still has must be back before data can raise those alarms anew.
        await self._control.reconciled.wait()
        broker = self._shared.setup.broker
        await reconnecting(broker, lambda: self._intake.session(broker), self._on_intake_failure)

    def _publish(self, topic: str, payload: bytes) -> None:
        self._intake.publish(topic, payload)

    def _on_subscribed(self) -> None:
        self._intake_problem = None
        self._diagnoses.start_over()
        setup = self._shared.setup
        log.info(
            "%s is online at %s, serving %s", setup.agent, setup.broker.url, ", ".join(setup.plant_names)
        )
        self._control.report()

    def _on_intake_failure(self, failure: str) -> None:
        self._intake_problem = f"no telemetry connection: {failure}"
        self._control.report()

    async def _after_batch(self) -> Rest:
        self._router.flush()
        now, fleet, monitor = time.monotonic(), self._fleet, self._shared.monitor
        fleet.step_if_due(now)
        if self._follow_up:
            self._follow_up.cancel()
        if monitor.urgent or self._router.has_waiting:
            wait = fleet.pace.next_step - now if monitor.urgent else FOLLOW_UP
            self._follow_up = asyncio.get_running_loop().call_later(wait, self._intake.wake)
        await self._outbox.give_way()
        await self._outbox.shorter_than(FULL)
        return Rest(fleet.pace.next_step, monitor.urgent)

    async def _keep_time(self) -> NoReturn:
        known: tuple[bool, list[str], int] = (False, [], self._fleet.revision)
        batches = -1
        while True:
            now = clocks()
            self._fleet.tick(now)
            self._router.tick(now.steady)
            self._diagnoses.publish(now)
            self._outbox.tidy()
            self._incidents.release()
            state = (
                self._intake.online and self._control.connected,
                self._problems(),
                self._fleet.revision,
            )
            if state != known:
                self._tell(state[0], state[1], known[1])
                known = state
            # The wake-up below makes a batch even with no data, so a count that stands still is a hang.
            if self._intake.batches != batches or not state[0]:
                notify("WATCHDOG=1")
            batches = self._intake.batches
            self._intake.wake()
            await asyncio.sleep(TICK)
            if self._shared.monitor.urgent:  # a tick takes a step, so it shares the one that is coming
                await asyncio.sleep(self._fleet.pace.next_step - time.monotonic())

    def _tell(self, online: bool, problems: list[str], known: list[str]) -> None:
        for problem in problems:
            if problem not in known and problem != self._intake_problem:
                log.warning("%s", harmless(problem))
        notify("STATUS=" + harmless("; ".join(["online" if online else "waiting for the broker", *problems])))
        if self._intake.online:
            self._control.report()

    async def _keep_reloading(self) -> NoReturn:
        while True:
            await self._reload.wait()
            self._reload.clear()
            notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
            try:
                setup = await asyncio.to_thread(self._load_again)
            except Exception as error:  # whatever is wrong with the new files, the plant must stay watched
                cause = " ".join(str(error).split())
                self._reload_problem = f"the reload failed, so the last good config and models stay: {cause}"
            else:
                self._adopt(setup)
                self._reload_problem = None
                log.info("reloaded the config and models")
            notify("READY=1")

    def _load_again(self) -> Setup:
        setup = self._launch.load()
        for name in ("agent", "broker", "state_dir"):
            if getattr(setup, name) != getattr(self._shared.setup, name):
                raise InputError(f"a change of `{name}` needs a restart")
        return setup

    def _adopt(self, setup: Setup) -> None:
        self._fleet.reconfigure(setup)
        self._router.reconfigure()
        self._intake.listen_to(self._router.filters)
        self._journal.max_changes = setup.config.limits.journal_changes
        self._incidents.megabytes = setup.config.limits.incident_megabytes
        self._control.report()

    def _problems(self) -> list[str]:
        lagging = "intake is falling behind the telemetry" if self._intake.lag > LAGGING else None
        own = (self._intake_problem, self._reload_problem, self._incidents.problem, lagging)
        peers = self._peers.problems(self._fleet.units.keys(), time.monotonic())
        return [*filter(None, own), *self._outbox.problems, *self._fleet.problems, *peers]

    def _status(self, state: State | None) -> Status:
        return Status(
            status=state or ("online" if self._intake.online else "offline"),
            agent=self._shared.setup.agent,
            samples=self._router.samples,
            windows=self._shared.monitor.windows,
            rejected=self._router.rejected,
            units=len(self._fleet.units),
            plants=self._shared.setup.plant_names,
            lag=round(self._intake.lag, 3),
            problems=tuple(self._problems()),
            instance=self._instance,
            time=time.time(),
            outbox=len(self._outbox),
        )
