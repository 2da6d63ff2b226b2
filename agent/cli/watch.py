"""`fcwatch watch`: the open alarms at once, then each change."""

import asyncio
import contextlib
import json
import logging
from typing import get_args

import click
import msgspec

from agent.clock import clocks
from agent.console.fleet import Contact, Fleet
from agent.console.follow import follow
from fcwatch.broker import Broker, broker_options
from fcwatch.messages import Alarm
from fcwatch.profile import Severity
from fcwatch.stopping import run_until_stopped
from fcwatch.text import alarm_text, command_line, harmless

log = logging.getLogger(__name__)

_CONTACTS: dict[Contact, str] = {
    "online": "is online",
    "stopped": "has STOPPED: its units are not watched",
    "offline": "is LOST: its units are not watched",
    "silent": "is LOST (its status has stopped coming): its units may not be watched",
}


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one alarm message a line.")
@broker_options
def watch(broker: Broker, as_json: bool) -> None:
    """Show the alarms that are not normal, then each change, until Ctrl-C."""
    run_until_stopped(_Watch(broker, as_json).run())


def _gist(alarm: Alarm) -> tuple[object, ...]:
    return alarm.occurrence, alarm.state, alarm.action, alarm.evidence


class _Watch:
    def __init__(self, broker: Broker, as_json: bool) -> None:
        self._broker = broker
        self._as_json = as_json
        self._fleet = Fleet(broker.topics)
        self._fleet.on_alarm = self._keep
        self._changes: list[Alarm] = []
        self._shown: dict[tuple[str, str, str], Alarm] = {}
        self._news = asyncio.Event()
        self._fleet.on_status = self._news.set
        self._started = self._connected = False
        self._notes: set[str] = set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(follow(self._broker, self._fleet, self._news.set, diagnoses=False))
            while True:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(1):  # an agent's silence brings no news
                        await self._news.wait()
                self._news.clear()
                self._report()

    def _keep(self, alarm: Alarm) -> None:
        # Of the retained messages that greet a new subscriber, the normal ones are old news.
        if self._started or self._fleet.failure is None or alarm.state != "normal":
            self._changes.append(alarm)
            self._news.set()

    def _report(self) -> None:
        connected = self._fleet.failure is None
        if connected and not self._connected:
            count = sum(len(unit.open_alarms()) for unit in self._fleet.units.values())
            log.info("Watching %s: %d open alarm%s", self._broker.url, count, "" if count == 1 else "s")
        self._connected = connected
        if connected and not self._started:
            self._started = True
            if len({(a.plant, a.unit, a.alarm) for a in self._changes}) == len(self._changes):
                # The worst come last, where a terminal leaves them in sight.
                self._changes.sort(key=lambda alarm: get_args(Severity).index(alarm.severity))
        if self._started:
            for alarm in self._changes:
                click.echo(json.dumps(msgspec.to_builtins(alarm)) if self._as_json else self._text(alarm))
            self._changes.clear()
        if connected:
            self._report_agents()

    def _text(self, alarm: Alarm) -> str:
        """One line where only the command has moved on since this alarm was last shown."""
        key = alarm.plant, alarm.unit, alarm.alarm
        shown = self._shown.pop(key, None)
        if alarm.state != "normal":
            self._shown[key] = alarm
        # An outage can hide changes, so `change` alone does not tell that the rest is on screen.
        if shown and alarm.change == "command" and alarm.command and _gist(shown) == _gist(alarm):
            return command_line(alarm, alarm.command)
        return alarm_text(alarm)

    def _report_agents(self) -> None:
        fleet, moment = self._fleet, clocks()
        notes = [f"{topic}: unreadable message: {reason}" for topic, reason in fleet.unreadable.items()]
        for name, agent in fleet.agents.items():
            notes.append(f"Agent {name} {_CONTACTS[agent.contact(moment)]}")
            notes += [f"Agent {name}: {problem}" for problem in agent.status.problems]
        if not fleet.agents:
            notes.append(f"No agent has reported under {self._broker.prefix}/: no unit is watched")
        for note in notes:
            if note not in self._notes:
                log.warning("%s", harmless(note))
        self._notes = set(notes)
