"""What an agent learns of the others on its broker: who else serves its units, or uses its id."""

import math
from collections.abc import Collection

from agent.fleet import some
from fcwatch.messages import SILENT_AFTER, Claim, Status

MAX_PEERS = 1_000
DUPLICATE_FOR = 30.0  # seconds; the two take turns on the broker, so each sees the other only now and then


class Peers:
    def __init__(self, agent: str, instance: str) -> None:
        self._agent = agent
        self._instance = instance
        self._claims: dict[str, frozenset[str]] = {}
        self._online: dict[str, float] = {}
        self._namesakes: dict[str, float] = {}
        self._duplicate_seen = -math.inf

    def note_status(self, status: Status, now: float) -> None:
        if status.agent != self._agent:
            if status.status != "online":
                self._online.pop(status.agent, None)
            elif status.agent in self._online or len(self._online) < MAX_PEERS:
                self._online[status.agent] = now
        elif status.instance != self._instance:
            # Our own earlier life leaves a status too, but its clock no longer moves.
            if status.time > self._namesakes.get(status.instance, math.inf):
                self._duplicate_seen = now
            if len(self._namesakes) >= MAX_PEERS:
                self._namesakes.clear()
            self._namesakes[status.instance] = max(status.time, self._namesakes.get(status.instance, 0))

    def note_claim(self, claim: Claim) -> None:
        if claim.agent != self._agent and (claim.agent in self._claims or len(self._claims) < MAX_PEERS):
            self._claims[claim.agent] = frozenset(claim.units)

    def serve(self, key: str, now: float) -> bool:
        return any(key in units for units in self._live_claims(now).values())

    def problems(self, units: Collection[str], now: float) -> list[str]:
        found = [
            f"the agent {agent!r} also claims {some(list(both))}; give each unit to one agent with `serve`"
            for agent, theirs in self._live_claims(now).items()
            if (both := theirs.intersection(units))
        ]
        if now - self._duplicate_seen < DUPLICATE_FOR:
            found.append(
                f"duplicate client id: another agent is called {self._agent!r}; set `agent` in its config"
            )
        return found

    def _live_claims(self, now: float) -> dict[str, frozenset[str]]:
        heard = self._online
        return {
            agent: units
            for agent, units in self._claims.items()
            if now - heard.get(agent, -math.inf) < SILENT_AFTER
        }
