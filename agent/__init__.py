"""The gateway side: telemetry in, alarms out, and the tools that an operator uses."""
