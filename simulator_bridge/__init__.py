"""Simulated plants and recorded logs, published over MQTT."""
