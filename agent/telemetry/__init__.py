"""Turns MQTT payloads into rows of a plant's signals."""
