"""The whole interface beside Linux, one operation at a time."""
