"""A scripted session, with the commands that a user would type."""

import re
import subprocess
import sys
import time

import pytest

from abel import cli, debug

pytestmark = pytest.mark.abel

ABEL = [sys.executable, "-m", "abel"]
GUEST = "sleep 1000 & sleep 0.2; taskset 2 mkdir /tmp/made && echo carried on"
SESSION = [
    "break sys_mkdir if $_thread == 2",
    "continue",
    "backtrace",
    "abel tasks",
    "abel cores",
    "abel backtrace 1",
    "abel radix",
    "print $on_core(core_number)",
    "print $task(1)->tid",
    "detach",
]


@pytest.fixture(autouse=True)
def own_socket(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("g")))
    monkeypatch.setattr("tempfile.tempdir", None)


def test_break_in_a_system_call_on_a_secondary_core():
    command = [*ABEL, "run", "--gdb", "--timeout=100", "--", "sh", "-c", GUEST]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as machine:
        while not debug.socket_path().exists():
            assert machine.poll() is None
            time.sleep(0.1)
        script = [word for line in SESSION for word in ("-ex", line)]
        gdb = subprocess.run(
            [*ABEL, "gdb", "--", "--batch", *script], capture_output=True, text=True
        )
        assert machine.communicate()[0] == "carried on\n"

    for expected in [
        r"Thread 2 hit Breakpoint",
        r"^#0 .*sys_mkdir.* at fs/\w+\.cc:\d+\n(#.*\n)*#.*syscall_entry.* at kernel/arch/entry\.S:\d+",
        r"^ +\d+ +1 running +\d+ mkdir$",
        r"^ +\d+ +\d+ asleep +\d+ sleep$",
        r"^ +1 +0 +\d+ \d+ mkdir$",
        r"^#\d+ .*ppoll",
        r"^ +000000401000-000000402000 .*kMapped",
        r"^\$1 = 1\n\$2 = 1$",
    ]:
        assert re.search(expected, gdb.stdout, re.MULTILINE), (
            f"{expected}\n{gdb.stdout}{gdb.stderr}"
        )


def test_gdb_without_a_machine_says_what_to_do(capsys):
    assert cli.main(["gdb"]) == cli.FAILURE_STATUS
    assert "make qemu GDB=1" in capsys.readouterr().err
