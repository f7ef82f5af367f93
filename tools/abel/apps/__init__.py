"""Unmodified applications from Debian, on Abel and on Linux."""
