"""A live page and Prometheus metrics, served by a process that is only an MQTT client."""
