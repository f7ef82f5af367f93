"""Measures all that the manual quotes, and writes its tables and pictures."""
