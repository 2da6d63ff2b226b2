"""The topic tree. Pass `+` for any part to get a subscription filter."""

from dataclasses import dataclass

DEFAULT_PREFIX = "fcwatch"


@dataclass(frozen=True)
class Topics:
    prefix: str = DEFAULT_PREFIX

    def telemetry(self, plant: str, unit: str) -> str:
        return f"{self.prefix}/{plant}/{unit}/telemetry"

    def progress(self, plant: str, unit: str) -> str:
        return f"{self.prefix}/{plant}/{unit}/progress"

    def alarm(self, plant: str, unit: str, alarm: str) -> str:
        return f"{self.prefix}/{plant}/{unit}/alarms/{alarm}"

    def diagnosis(self, plant: str, unit: str) -> str:
        return f"{self.prefix}/{plant}/{unit}/diagnosis"

    def operator(self, plant: str, unit: str) -> str:
        return f"{self.prefix}/{plant}/{unit}/operator"

    def operator_reply(self, plant: str, unit: str) -> str:
        return f"{self.operator(plant, unit)}/reply"

    def commands(self, plant: str, unit: str) -> str:
        return f"{self.prefix}/{plant}/{unit}/commands"

    def command_reply(self, plant: str, unit: str) -> str:
        return f"{self.commands(plant, unit)}/reply"

    def status(self, agent: str) -> str:
        return f"{self.prefix}/agents/{agent}/status"

    def claim(self, agent: str) -> str:
        return f"{self.prefix}/agents/{agent}/units"

    def probe(self, agent: str) -> str:
        return f"{self.prefix}/agents/{agent}/probe"

    def levels(self, topic: str) -> list[str]:
        """What follows the prefix, which may itself have several levels."""
        return topic[len(self.prefix) + 1 :].split("/")
