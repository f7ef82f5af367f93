"""Keeps the measurements of one kernel in docs/figures, with the record of where they came from."""

import json
import os
import platform
import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from abel import qemu
from abel.base import processes
from abel.base.errors import AbelError
from abel.calibrate import topology
from abel.debian import linux
from abel.figures.catalog import Data, Measurement

KERNEL_FOLDERS = ("kernel", "vm", "fs", "libc")
_DIGITS = 6

Record = dict[str, Any]


def _git(root: Path, *arguments: str) -> str:
    done = processes.run(["git", "-C", root, *arguments])
    if done.returncode != 0:
        raise AbelError(f"figures are measured in a git checkout: {done.stderr.strip()}")
    return done.stdout.strip()


def present_conditions(root: Path) -> Record:
    """A figure names its commit, so the kernel may have no other changes."""
    if changes := _git(root, "status", "--porcelain", "--", *KERNEL_FOLDERS):
        raise AbelError(f"commit the kernel's changes before measuring it:\n{changes}")
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return {
        "commit": _git(root, "rev-parse", "HEAD"),
        "trees": {folder: _git(root, "rev-parse", f"HEAD:{folder}") for folder in KERNEL_FOLDERS},
        "host": {
            "processor": topology.processor_name(),
            "cores": qemu.host_cores(),
            "memory_gib": round(memory / 2**30),
            "system": platform.freedesktop_os_release()["PRETTY_NAME"],
        },
        "qemu": re.findall(r"\d[\d.]+", processes.run([qemu.program(), "--version"]).stdout)[0],
        "linux": linux.image().name.removeprefix("vmlinuz-"),
    }


def _as_json(value: object) -> str:
    rounded = json.loads(json.dumps(value), parse_float=lambda x: float(f"{float(x):.{_DIGITS}g}"))
    # The innermost objects and lists each take one line.
    text = json.dumps(rounded, indent=1, ensure_ascii=False)
    return (
        re.sub(r"[{\[]\n[^{}\[\]]*\n *[}\]]", lambda each: " ".join(each[0].split()), text) + "\n"
    )


@dataclass(frozen=True)
class Store:
    directory: Path

    @property
    def data(self) -> Path:
        return self.directory / "data"

    @property
    def _provenance(self) -> Path:
        return self.directory / "provenance.json"

    def provenance(self) -> Record:
        if not self._provenance.exists():
            return {"measurements": {}}
        record: Record = json.loads(self._provenance.read_text())
        return record

    def begin(self, conditions: Record, *, afresh: bool) -> None:
        """With `afresh`, it drops each measurement that was taken under other conditions."""
        old = self.provenance()

        def differs(*keys: str) -> bool:
            return any(old.get(key) != conditions[key] for key in keys)

        stale = [
            name
            for name, taken in old["measurements"].items()
            if differs("qemu", "linux")
            or (taken["boots_abel"] and differs("trees"))
            or (taken["timed"] and differs("host"))
        ]
        if stale and not afresh:
            what = "another kernel" if differs("trees") else "another host, QEMU or Linux"
            raise AbelError(
                f"{len(stale)} measurements are of {what}, from commit {old['commit'][:7]}, and "
                "would be mixed with new ones: give --afresh (AFRESH=1) to drop them"
            )
        kept = {name: taken for name, taken in old["measurements"].items() if name not in stale}
        commit = conditions["commit"] if differs("trees") else old["commit"]
        self.data.mkdir(parents=True, exist_ok=True)
        self._provenance.write_text(_as_json(conditions | {"commit": commit, "measurements": kept}))
        for path in self.data.glob("*.json"):
            if path.stem not in kept:
                path.unlink()

    def add(self, name: str, kind: Measurement, data: Data, commit: str, seconds: float) -> None:
        (self.data / f"{name}.json").write_text(_as_json(data))
        record = self.provenance()
        record["measurements"][name] = {
            "commit": commit,
            "date": date.today().isoformat(),
            "seconds": round(seconds),
            "timed": kind.is_timed,
            "boots_abel": kind.boots_abel,
        }
        record["measurements"] = dict(sorted(record["measurements"].items()))
        self._provenance.write_text(_as_json(record))
