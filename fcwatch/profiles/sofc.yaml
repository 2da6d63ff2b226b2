# A 1 kW solid-oxide fuel-cell system with an external steam reformer.
format: 1
name: sofc
method: pca-svm
period: 1
hop: 5
window: 10
long_windows: [120]
reference: [180, 40]
lags: [15, 200, 900, 3500]
signals:
  fuel_flow: {unit: L/min, range: [-1, 30], input: true}
  burner_fuel_flow: {unit: L/min, range: [-1, 30], input: true}
  reformer_air_flow: {unit: L/min, range: [-10, 600], input: true}
  bypass_air_flow: {unit: L/min, range: [-10, 600], input: true}
  water_flow: {unit: mL/min, range: [-2, 60], input: true}
  reformer_temperature_1: {unit: °C, range: [-40, 1350]}
  reformer_temperature_2: {unit: °C, range: [-40, 1350]}
  reformer_temperature_3: {unit: °C, range: [-40, 1350]}
  reformer_temperature_4: {unit: °C, range: [-40, 1350]}
  reformer_temperature_5: {unit: °C, range: [-40, 1350]}
  exchanger_temperature_1: {unit: °C, range: [-40, 1350]}
  exchanger_temperature_2: {unit: °C, range: [-40, 1350]}
  exchanger_temperature_3: {unit: °C, range: [-40, 1350]}
  exchanger_temperature_4: {unit: °C, range: [-40, 1350]}
  exchanger_temperature_5: {unit: °C, range: [-40, 1350]}
  exchanger_temperature_6: {unit: °C, range: [-40, 1350]}
  burner_temperature_1: {unit: °C, range: [-40, 1350]}
  burner_temperature_2: {unit: °C, range: [-40, 1350]}
  burner_temperature_3: {unit: °C, range: [-40, 1350]}
  burner_temperature_4: {unit: °C, range: [-40, 1350]}
  burner_temperature_5: {unit: °C, range: [-40, 1350]}
  burner_temperature_6: {unit: °C, range: [-40, 1350]}
  burner_temperature_7: {unit: °C, range: [-40, 1350]}
  stack_current: {unit: A, range: [-5, 200], input: true}
  stack_voltage: {unit: V, range: [-2, 80]}
redundant:
  - [reformer_temperature_1, reformer_temperature_2, reformer_temperature_3, reformer_temperature_4, reformer_temperature_5]
  - [exchanger_temperature_1, exchanger_temperature_2, exchanger_temperature_3, exchanger_temperature_4, exchanger_temperature_5, exchanger_temperature_6]
  - [burner_temperature_1, burner_temperature_2, burner_temperature_3, burner_temperature_4, burner_temperature_5, burner_temperature_6, burner_temperature_7]
running: {burner_fuel_flow: 0.15, stack_current: 2}
states: [healthy, starting]
water_to_carbon: {water: water_flow, fuel: fuel_flow, factor: 1.242, target: 3.0, max_water_flow: 12}
alarms:
  carbon_deposition:
    severity: major
    # Carbon builds over hours, while a plant that soaks after a start can resemble it for a few minutes.
    threshold: 0.9
    raise_after: 300
    action:
      type: adjust_water_to_carbon_ratio
      text: "More steam stops new carbon; it does not remove what has formed."
  heat_exchanger_rupture:
    severity: critical
    action:
      type: shut_down
      text: "Shut down with the controller's own sequence, and replace the heat exchanger."
  low_water_to_carbon:
    severity: warning
    threshold: 2.0
    action:
      type: adjust_water_to_carbon_ratio
      text: "Carbon can form in the reformer at this ratio."
