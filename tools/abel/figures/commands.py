"""For the measurements that are taken by running a command, as a user would."""

import csv
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from abel.base import processes
from abel.base.errors import AbelError
from abel.base.paths import ROOT

ABEL = (sys.executable, "-m", "abel")


def output_of(*command: str | Path) -> str:
    done = processes.run(command, cwd=ROOT, input="")
    if done.returncode != 0:
        raise AbelError(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def rows_of(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))


def properties_of(*tests: str) -> dict[str, float]:
    """What some of the project's tests have recorded."""
    with tempfile.NamedTemporaryFile() as report:
        output_of(
            sys.executable, "-m", "pytest", "--exhaustive", f"--junit-xml={report.name}", *tests
        )
        found = ElementTree.parse(report.name).iter("property")
        properties = {each.attrib["name"]: float(each.attrib["value"]) for each in found}
    if not properties:
        raise AbelError(f"{' '.join(tests)} was skipped on this host")
    return properties
