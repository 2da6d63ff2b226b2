"""What the operator's tools share. They are only MQTT clients, so they cannot hurt an agent."""
