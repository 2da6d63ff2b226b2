# A 75 kW PEM fuel-cell system with a motor-driven air compressor.
format: 1
name: pemfc
method: pfcm-abc-svm
period: 0.1
hop: 0.5
window: 3
long_windows: [6, 10, 30]
reference: [80, 20]
settle: 3
lags: [0.12, 0.3, 0.7, 1.6]
signals:
  stack_current: {unit: A, range: [-20, 800], input: true}
  stack_voltage: {unit: V, range: [-20, 800]}
  compressor_speed: {unit: rad/s, range: [-600, 24000]}
  compressor_outlet_pressure: {unit: Pa, range: [0, 800000]}
  compressor_voltage: {unit: V, range: [-15, 600]}
  compressor_current: {unit: A, range: [-200, 300]}
  hydrogen_inlet_pressure: {unit: Pa, range: [0, 800000]}
  air_inlet_pressure: {unit: Pa, range: [0, 800000]}
running: {stack_current: 60, compressor_voltage: 75}
alarms:
  compressor_friction:
    severity: major
    action: {type: reduce_load, text: "Reduce the load, then inspect the compressor's bearings."}
  motor_overheating:
    severity: major
    action: {type: reduce_load, text: "Reduce the load, then check the compressor motor's cooling."}
  flooding:
    severity: major
    action: {type: increase_air_flow, text: "Increase the air flow and humidify less, to carry the water out."}
  air_leak:
    severity: major
    action: {type: reduce_load, text: "Reduce the load, then inspect the air supply's hoses and seals."}
