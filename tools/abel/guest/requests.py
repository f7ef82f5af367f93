"""What an NVMe disk is asked to do during a window of mtrace, as QEMU's own device logs it."""

import re
from pathlib import Path
from typing import NamedTuple

# The plugin writes these two into the same log; see tools/mtrace/window.c.
_OPENS, _CLOSES = "mtrace: a window opens", "mtrace: a window closes"
_EVENTS = ("pci_nvme_read", "pci_nvme_write", "pci_nvme_io_cmd")


class Requests(NamedTuple):
    reads: float
    writes: float
    kibibytes_written: float
    flushes: float

    def per_unit(self, units: int) -> "Requests":
        return Requests(*(total / units for total in self))


def qemu_options(log: Path) -> list[str]:
    return ["-D", str(log), "-d", ",".join(["plugin", *(f"trace:{name}" for name in _EVENTS)])]


def in_first_window(log: Path) -> Requests:
    """A command's window does not count if the command marks one of its own."""
    text = log.read_text().partition(_CLOSES)[0].rpartition(_OPENS)[2]
    sizes = [int(size) for size in re.findall(r"pci_nvme_write .* count (\d+)", text)]
    flushes = text.count("opname 'NVME_NVM_CMD_FLUSH'")
    return Requests(text.count("pci_nvme_read "), len(sizes), sum(sizes) / 1024, flushes)
