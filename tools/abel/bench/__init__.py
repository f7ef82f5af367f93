"""The same benchmark binaries on Abel and on Linux."""
