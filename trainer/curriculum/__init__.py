"""The simulated runs that the shipped models learn from."""
