"""The failure that every command reports without a traceback."""


class AbelError(Exception):
    """A failure whose message tells the user the cause."""
