"""What a run measured, so that a report can be told from another long afterwards."""

import hashlib
import subprocess
from shutil import which

from abel import qemu
from abel.base.paths import ROOT, built
from abel.commuter.guest import Setting
from abel.debian import linux


def build(kernel: qemu.Kernel) -> str:
    image = linux.image() if kernel == "linux" else built("kernel.elf")
    digest = hashlib.sha256(image.read_bytes()).hexdigest()
    described = f"{image.name}, SHA-256 {digest[:12]}"
    if kernel == "linux" or not (ROOT / ".git").exists() or not which("git"):
        return described
    commit = _first_line("git", "-C", str(ROOT), "describe", "--always", "--dirty= with changes")
    return f"{described}, with the tree at {commit}" if commit else described


def machine(setting: Setting) -> str:
    version = _first_line(qemu.program(), "--version")
    return (
        f"{version}, {setting.cpus} CPUs of model {qemu.Machine.cpu_model}, "
        f"{setting.memory_mib:,} MiB"
    )


def _first_line(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True).stdout.partition("\n")[0]
