"""Diagnosis of recorded logs, with no broker: what `diagnose` writes and reports."""
