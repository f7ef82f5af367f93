"""The guest's `anyfd` command. user/tests/extensions.c tests the personality behind it."""

import pytest

from abel import qemu

# The shell reopens descriptor 0 for a job in the background. ls has its folder open as it lists it.
SCRIPT = """
ls /proc/self/fd | xargs
anyfd sh -c 'ls /proc/self/fd & wait' | xargs
anyfd -- sh -c 'exit 3'; echo $?
anyfd absent; echo $?
anyfd; echo $?
anyfd --unknown true; echo $?
"""


@pytest.mark.abel
def test_descendants_get_any_descriptor():
    result = qemu.run(qemu.Machine(cpus=1), ["sh", "-c", SCRIPT])
    assert result.stdout.decode().splitlines() == ["0 1 2 3", "0 1 2 64", "3", "127", "2", "2"]
    assert b"anyfd: absent: No such file" in result.stderr


@pytest.mark.linux
def test_linux_refuses():
    result = qemu.run(qemu.Machine("linux", cpus=1), ["anyfd", "echo", "it ran"])
    assert (result.status, result.stdout) == (125, b"")
    assert b"Linux has no O_ANYFD, so echo was not run" in result.stderr
