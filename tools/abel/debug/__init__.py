"""Looks inside a running kernel: gdb, and flame graphs."""
