"""The tests in this folder boot nothing."""

import pytest

from abel.base import cpio


@pytest.fixture
def small_build(tmp_path_factory, monkeypatch):
    """A build directory with a tiny initramfs, and a kernel in name only."""
    directory = tmp_path_factory.mktemp("build")
    root = {name: cpio.directory() for name in ("/bin", "/dev", "/etc", "/root", "/tmp", "/usr")}
    root |= {"/bin/sh": cpio.file(b"shell"), "/usr/bin": cpio.symlink("../bin")}
    (directory / "initramfs.cpio").write_bytes(cpio.archive(root))
    (directory / "kernel.elf").touch()
    monkeypatch.setenv("ABEL_BUILD", str(directory))
    return directory
