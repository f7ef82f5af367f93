"""Debian's tools for capabilities, namespaces and seccomp do their jobs."""

from pathlib import Path

import pytest

from abel import qemu
from abel.debian import packages
from abel.guest import copies

pytestmark = [pytest.mark.abel, pytest.mark.exhaustive]


def output_of(script, *names):
    files = packages.files_for(names) | copies.files_for([Path(__file__).with_name(script)])
    result = qemu.run(qemu.Machine(timeout=600), ["sh", script], files)
    return result.check().stdout.decode().splitlines()


def test_capabilities_and_namespaces():
    assert output_of("confining.sh", "util-linux", "libcap2-bin") == [
        "user refused",
        "ambient secret",
        "bounding refused",
        "kept cap_kill=ep",
        "file terces",
        "no_new_privs refused",
        "init 1",
        "names abel box",
        "mounts [] [inside]",
        "queues 0 1",
        "processes 2",
        "pivoted busybox old",
    ]


def test_sshd_accepts_a_login_from_its_sandbox():
    assert output_of("login.sh", "openssh-server", "openssh-client") == [
        "logged in",
        "attaching seccomp filter program",
    ]
