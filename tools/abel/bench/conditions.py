"""Whether sweeps may be compared, by what `machineinfo` printed at the start of each."""

import re
from collections.abc import Iterator, Mapping

from abel.bench.logs import Log

# What must agree, and how to find it in a remark. Memory is left out, as each kernel keeps back its
# own share. A log of an earlier release has no clock or frequency.
SAME = {
    "processor": r"machine: (.*?),\s*\d+ CPUs",
    "number of CPUs": r"machine: .*?(\d+) CPUs",
    "number of sockets": r"machine: .*?(\d+) sockets",
    "release of Abel": r"kernel: Abel (.+)",
    "release of Linux": r"kernel: Linux (.+)",
    "clock source": r"clock: ([\w-]+)",
}
CLOSE = {
    "frequency of one core": r"frequency: (\d+) MHz on one",
    "frequency of all cores": r"frequency: .*?(\d+) MHz on all",
}
TOLERANCE = 1.03


def differences(logs: Mapping[str, Log]) -> Iterator[str]:
    """`logs` are by their files' labels. One file may hold several sweeps."""
    for name, pattern in (SAME | CLOSE).items():
        labels: dict[str, str] = {}  # by value, the first that has it
        for label, log in logs.items():
            for remark in log.conditions:
                if found := re.match(pattern, " ".join(remark.split())):
                    labels.setdefault(found[1], label)
        if len(labels) < 2:
            continue
        if name in CLOSE and max(map(int, labels)) <= TOLERANCE * min(map(int, labels)):
            continue
        unit = " MHz" * (name in CLOSE)
        values = ", ".join(f"{value}{unit} in {label}" for value, label in labels.items())
        yield f"the sweeps differ in the {name}: {values}"
