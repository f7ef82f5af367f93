"""What --kvm does on the host. The choices are tried on made-up hosts, and the rest under TCG."""

import os
import re
from dataclasses import replace
from pathlib import Path

import pytest

from abel import qemu
from abel.guest import placement
from abel.guest.placement import Placement


@pytest.fixture
def host(tmp_path, monkeypatch):
    """Two nodes of four cores, numbered as Linux does: 0-3 and 8-11, then 4-7 and 12-15."""
    for cpu in range(16):
        (tmp_path / f"cpu/cpu{cpu}/node{cpu % 8 // 4}").mkdir(parents=True)
        siblings = tmp_path / f"cpu/cpu{cpu}/topology/thread_siblings_list"
        siblings.parent.mkdir()
        siblings.write_text(f"{cpu % 8},{cpu % 8 + 8}\n")
    (tmp_path / "node").mkdir()
    (tmp_path / "node/has_memory").write_text("0-1\n")
    monkeypatch.setattr(placement, "SYSTEM", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)))
    return tmp_path


@pytest.mark.usefixtures("host")
@pytest.mark.parametrize(
    ("cpus", "sockets", "expected"),
    [
        (4, 1, Placement([0, 1, 2, 3], [[0]])),
        (4, 2, Placement([0, 1, 4, 5], [[0], [1]])),
        (10, 2, Placement([0, 1, 2, 3, 8, 4, 5, 6, 7, 12], [[0], [1]])),
        (9, 1, Placement([0, 1, 2, 3, 8, 9, 10, 11, 4], [[0, 1]])),
        (17, 1, None),
    ],
)
def test_choice(cpus, sockets, expected):
    assert placement.choose(cpus, sockets) == expected


def test_only_allowed_cpus_are_used_and_one_node_is_not_bound(host, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {5, 13, 14})
    assert placement.choose(2, 1) == Placement([5, 14], [[1]])
    (host / "node/has_memory").write_text("0\n")
    assert placement.choose(2, 1) == Placement([5, 14], [[]])


@pytest.mark.usefixtures("host")
def test_each_socket_is_bound_and_preallocated():
    machine = qemu.Machine(cpus=4, sockets=2, pinned=True, medium=["-cdrom", "image"])
    words = qemu.command_line(machine, Path())
    assert [word for word in words if word.startswith("memory-backend")] == [
        f"memory-backend-ram,prealloc=on,host-nodes={node},policy=bind,id=node{node},size=512M"
        for node in (0, 1)
    ]


@pytest.mark.abel
def test_vcpus_are_pinned_and_memory_is_resident(tmp_path):
    cpus = min(2, qemu.host_cores())
    options = ["-pidfile", str(tmp_path / "pid"), "-name", "abel,debug-threads=on"]
    machine = qemu.Machine(cpus=cpus, memory_mib=256, pinned=True, qemu_options=options)
    with qemu.boot(machine) as guest:
        guest.expect("# ")
        process = Path("/proc", (tmp_path / "pid").read_text().strip())
        threads = {(task / "comm").read_text(): int(task.name) for task in process.glob("task/*")}
        pins = [os.sched_getaffinity(threads[f"CPU {cpu}/TCG\n"]) for cpu in range(cpus)]
        resident = re.search(r"RssAnon:\s*(\d+)", (process / "status").read_text())[1]
    assert pins == [{cpu} for cpu in placement.choose(cpus, 1).cpus]
    assert int(resident) >= 256 << 10

    with pytest.raises(qemu.GuestError, match="nonsense"):
        qemu.run(replace(machine, qemu_options=["-nonsense"]), ["true"])


@pytest.mark.abel
def test_too_many_vcpus_run_unpinned(monkeypatch, capsys):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    assert qemu.run(qemu.Machine(cpus=2, memory_mib=128, pinned=True), ["nproc"]).stdout == b"2\n"
    assert "2 vCPUs are too many to pin" in capsys.readouterr().err
