"""A lumped model of a 1 kW solid-oxide system with a steam reformer. See docs/sofc-model.md."""

from simulator_bridge.sofc.scenario import CARBON, RUPTURE, Scenario, paper_scenario
from simulator_bridge.sofc.simulation import Simulation, simulate

__all__ = ["CARBON", "RUPTURE", "Scenario", "Simulation", "paper_scenario", "simulate"]
