"""Measures the host for the model, and checks the model against the host's real cores."""
