"""The part of a command's run that is traced. user/mtrace/run.c keeps the time."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass

from abel.base.errors import AbelError


@dataclass(frozen=True)
class Span:
    """In seconds of the guest's clock, which each instruction of any core advances by 1 ns."""

    skip: float = 0
    duration: float | None = None  # the command is ended after it

    def around(self, command: Sequence[str]) -> list[str]:
        """Wraps a command so that the span is one window, unless it marks windows there."""
        lengths = {"--skip": self.skip, "--duration": self.duration}
        options = [f"{name}={length}" for name, length in lengths.items() if length]
        return ["/bin/mtrace-run", *options, "--", *command]

    def require(self, windows: Sized) -> None:
        """Raises if a command that has ended left nothing to report."""
        if self.skip and not windows:
            raise AbelError(f"the command ended within the {self.skip:g} s of --skip")


WHOLE = Span()
