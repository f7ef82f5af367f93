"""A scripted session, with the commands that a user would type."""

import re
import subprocess
import sys
import time

import pytest

from abel import cli, qemu
from abel.debug import gdb

pytestmark = pytest.mark.abel

ABEL = [sys.executable, "-m", "abel"]
GUEST = "sleep 1000 & sleep 0.2; taskset 2 mkdir /tmp/made && echo carried on"
JUMP_TO_ITSELF = "*(short*)enter_sys_rmdir = 0xfeeb"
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


def attach(commands):
    deadline = time.monotonic() + 60
    while not gdb.socket_path().exists():
        assert time.monotonic() < deadline
        time.sleep(0.1)
    script = [word for line in commands for word in ("-ex", line)]
    return subprocess.run([*ABEL, "gdb", "--", "--batch", *script], capture_output=True, text=True)


@pytest.mark.alone
def test_break_in_a_system_call_on_a_secondary_core():
    command = [*ABEL, "run", "--gdb", "--timeout=100", "--", "sh", "-c", GUEST]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as machine:
        session = attach(SESSION)
        assert machine.communicate()[0] == "carried on\n"

    for expected in [
        r"Thread 2 hit Breakpoint",
        r"^#0 .*sys_mkdir.* at fs/calls/\w+\.cc:\d+\n(#.*\n)*"
        r"#.*syscall_entry.* at kernel/entry/entry\.S:\d+",
        r"^ +\d+ +1 running +\d+ mkdir$",
        r"^ +\d+ +\d+ asleep +\d+ sleep$",
        r"^ +1 +0 +\d+ \d+ mkdir$",
        r"^#\d+ .*ppoll",
        r"^ +000000401000-\w+ mapped r-x file 0x",
        r"^ +7f\w+-\w+ stack rw- anonymous page at 0x",
        r"^\$1 = 1\n\$2 = 1$",
    ]:
        assert re.search(expected, session.stdout, re.MULTILINE), (
            f"{expected}\n{session.stdout}{session.stderr}"
        )


@pytest.mark.parametrize(
    ("cpus", "core"), [pytest.param(1, 0, marks=pytest.mark.exhaustive), (3, 2)]
)
@pytest.mark.alone
def test_watchdog_reports_a_core_that_gdb_has_left_in_a_loop(cpus, core):
    machine = qemu.Machine(cpus=cpus, kernel_options=["watchdog_thresh=2", "nmi_watchdog=panic"])
    with qemu.boot(gdb.waiting_for_gdb(machine)) as guest:
        attach(["hbreak run_scheduler", "continue", f"set var {JUMP_TO_ITSELF}", "detach"])
        guest.expect("# ")
        guest.send(f"taskset {1 << core} timeout 3 yes >/dev/null; echo busy is $((1 + 1))\r")
        guest.expect("busy is 2")
        assert "watchdog" not in guest.console
        guest.send(f"taskset {1 << core} rmdir /tmp/never\r")
        guest.expect(
            rf"watchdog: core {core} has been stuck for 2 s, running rmdir\[\d+\], in\n"
            r"  \w+ enter_sys_rmdir\+0x0\n  \w+ syscall_entry\+"
        )
        assert guest.wait() != 0


def test_gdb_without_a_machine_says_what_to_do(capsys):
    assert cli.main(["gdb"]) == cli.FAILURE_STATUS
    assert "make qemu GDB=1" in capsys.readouterr().err
