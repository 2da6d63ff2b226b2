"""A simulated 75 kW PEM fuel-cell system, after J. T. Pukrushpan's model (University of Michigan, 2003).

>>> from simulator_bridge.scenario import Fault
>>> [run] = simulate([Scenario(seed=1, duration=2, faults=(Fault("flooding", onset=1),))])
>>> run.values.shape, str(run.labels[9]), str(run.labels[10])
((20, 8), 'healthy', 'flooding')
"""

from simulator_bridge.pemfc.scenario import FAULTS, PERIOD, Scenario
from simulator_bridge.pemfc.sensors import SIGNALS
from simulator_bridge.pemfc.simulation import Simulation, simulate

__all__ = ["FAULTS", "PERIOD", "SIGNALS", "Scenario", "Simulation", "simulate"]
