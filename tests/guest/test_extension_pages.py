"""The example on each extension's reference page builds as the docs say, and works."""

import re
import subprocess

from abel import qemu
from abel.base.paths import ROOT, built


def test_examples(kernel, tmp_path):
    pages = [page for page in (ROOT / "docs/extensions").glob("*.md") if page.stem != "README"]
    programs = {page.stem: tmp_path / page.stem for page in pages}
    for page in pages:
        [source] = re.findall(r"```c\n(.*?)```", page.read_text(), re.DOTALL)
        flags = ["-static", "-D_GNU_SOURCE", "-Wall", "-Werror", f"-I{ROOT}/libc/include"]
        inputs = ["-x", "c", "-", "-x", "none", built("lib/libabel.a")]
        command = ["musl-gcc", *flags, *inputs, "-o", programs[page.stem]]
        subprocess.run(command, input=source, text=True, check=True)
    script = "; ".join(f"./{name} && echo {name}" for name in programs)
    result = qemu.run(qemu.Machine(kernel), ["sh", "-c", script], programs).check()
    assert result.stdout.decode().split() == list(programs)
