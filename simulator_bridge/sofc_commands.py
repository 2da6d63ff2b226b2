"""The simulated SOFC's side of the command topic: what a controller does with a mitigation request."""

import logging
from collections import deque

from fcwatch.messages import Action, Command, Reply
from fcwatch.profile import ADJUST_WATER, SHUT_DOWN
from simulator_bridge.sofc import Simulation
from simulator_bridge.sofc.controller import MAX_WATER

log = logging.getLogger(__name__)


class SofcCommands:
    def __init__(self, plant: Simulation) -> None:
        self._plant = plant
        self._shut_down = False
        self._answered: deque[Reply] = deque(maxlen=100)

    def obey(self, command: Command) -> Reply:
        """A command that is delivered twice gets the same answer, and is carried out once."""
        for reply in self._answered:
            if reply.id == command.id:
                return reply
        refusal = self._carry_out(command.action)
        if refusal:
            log.warning("Refused a command: %s", refusal)
        self._answered.append(Reply(id=command.id, accepted=refusal is None, reason=refusal or ""))
        return self._answered[-1]

    def report(self, event: str) -> None:
        """No signal measures the carbon, so the log is where a mitigation's effect shows."""
        log.info("%s, with %.2f g of carbon in the simulated reformer", event, self._plant.carbon)

    def _carry_out(self, action: Action) -> str | None:
        """The reason for refusing, if there is one."""
        if action.type == SHUT_DOWN:
            if not self._shut_down:
                self._plant.shut_down()
                self._shut_down = True
                self.report("Shutting down on command")
            return None
        if action.type != ADJUST_WATER:
            return f"this plant takes only {ADJUST_WATER} and {SHUT_DOWN}"
        if self._shut_down:
            return "the plant is shut down"
        most = MAX_WATER * self._plant.scenario.scale
        if action.water_flow is None or not 0 < action.water_flow <= most:
            return f"water_flow must be above 0 and at most {most:g} mL/min"
        self._plant.set_water_flow(action.water_flow)
        self.report(f"Water flow set to {action.water_flow:g} mL/min on command")
        return None
