"""Fits, evaluates and exports models."""
