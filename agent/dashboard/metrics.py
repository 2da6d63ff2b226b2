"""The agents' counters and the alarms, for Prometheus."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from agent.clock import clocks
from agent.console.fleet import Fleet

# name, kind, the field of the agent's status, meaning
_OF_AGENTS = (
    ("samples_total", CounterMetricFamily, "samples", "Samples taken in."),
    ("windows_total", CounterMetricFamily, "windows", "Windows diagnosed."),
    ("rejected_total", CounterMetricFamily, "rejected", "Messages rejected."),
    ("units", GaugeMetricFamily, "units", "Units served."),
    ("lag_seconds", GaugeMetricFamily, "lag", "How far intake is behind."),
    ("outbox", GaugeMetricFamily, "outbox", "Messages that the broker has yet to acknowledge."),
)


class FleetCollector(Collector):
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet

    def collect(self) -> Iterator[Metric]:
        connected = self._fleet.failure is None
        yield GaugeMetricFamily("fcwatch_broker_up", "1 while the dashboard hears its broker.", connected)
        yield from self._agents(connected)
        yield from self._units()

    def _agents(self, connected: bool) -> Iterator[Metric]:
        up = GaugeMetricFamily(
            "fcwatch_agent_up", "1 while the agent is heard to be online.", labels=["agent"]
        )
        problems = GaugeMetricFamily("fcwatch_agent_problems", "Problems that it reports.", labels=["agent"])
        for name, agent in self._fleet.agents.items():
            up.add_metric([name], connected and agent.contact(clocks()) == "online")
            problems.add_metric([name], len(agent.status.problems))
        yield from (up, problems)
        for metric, kind, field, meaning in _OF_AGENTS:
            family = kind(f"fcwatch_agent_{metric}", meaning, labels=["agent"])
            for name, agent in self._fleet.agents.items():
                # A will holds the counts of long ago, which Prometheus would take for a restart.
                if agent.status.status != "offline":
                    family.add_metric([name], getattr(agent.status, field))
            yield family

    def _units(self) -> Iterator[Metric]:
        labels = ["plant", "unit", "alarm", "severity", "source"]
        active = GaugeMetricFamily("fcwatch_alarm_active", "1 while present or latched.", labels=labels)
        state = GaugeMetricFamily(
            "fcwatch_alarm_state", "1 for each alarm that is not normal.", labels=[*labels, "state"]
        )
        diagnosis = GaugeMetricFamily(
            "fcwatch_diagnosis", "1 for each unit's latest diagnosis.", labels=["plant", "unit", "diagnosis"]
        )
        for unit in self._fleet.units.values():
            for alarm in unit.alarms.values():
                values = [alarm.plant, alarm.unit, alarm.alarm, alarm.severity, alarm.source]
                active.add_metric(values, alarm.active)
                if alarm.state != "normal":
                    state.add_metric([*values, alarm.state], 1)
            if unit.diagnosis:
                diagnosis.add_metric([*unit.key.split("/"), unit.diagnosis.diagnosis], 1)
        yield from (active, state, diagnosis)
