"""From a user's log to a first profile."""
