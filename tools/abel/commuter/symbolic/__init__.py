"""Symbolic execution of plain Python: terms, paths, and containers whose contents are unknown."""
