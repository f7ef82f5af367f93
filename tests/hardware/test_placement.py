"""Memory policies on several nodes, and Debian's tools for placement and real-time threads."""

import re

import pytest

from abel import qemu
from abel.debian import packages

NODES, NODE_MIB = 2, 192
KERNELS = [
    pytest.param("abel", marks=pytest.mark.abel),
    pytest.param("linux", marks=[pytest.mark.linux, pytest.mark.exhaustive]),
]

# `filled` reads 8 MiB into memory, and shows the line of numa_maps for it.
SCRIPT = r"""
set -e
section() { echo "== $*"; "$@"; }
cat >filled <<'END'
dd if=/dev/zero bs=8M count=1 2>/dev/null | sleep 1000 &
until grep -Eq 'anon=20[45]' /proc/$(pidof dd)/numa_maps; do sleep 0.05; done 2>/dev/null
[ $# = 0 ] || migratepages $(pidof dd) "$@" || true
grep -E 'anon=20[45]' /proc/$(pidof dd)/numa_maps
[ $# = 0 ] || numastat -p $(pidof dd)
kill $(pidof dd) $!
wait
END
section numactl --hardware
section numactl --membind=1 --cpunodebind=0 numactl --show
section numactl --membind=1 --cpunodebind=0 sh filled
section numactl --cpunodebind=1 sh filled
section numactl --interleave=all sh filled
section numactl --preferred=0 sh filled 0 1
section numastat
section numastat -m
section lscpu
section lscpu --parse=cpu,node,cache
section chrt --rr 30 sh -c 'chrt --pid $$'
section cyclictest --mlockall --priority=80 --smp --loops=20 --quiet
section cat /proc/interrupts
section cat /proc/schedstat
"""


def machine(kernel):
    return qemu.Machine(kernel, 2, NODES * NODE_MIB, sockets=NODES)


@pytest.fixture(scope="module", params=KERNELS)
def output(request):
    """What each command of the script has printed."""
    files = packages.files_for(["numactl", "util-linux", "rt-tests"])
    text = qemu.run(machine(request.param), ["sh", "-c", SCRIPT], files).check().stdout.decode()
    return dict(section.split("\n", 1) for section in text.split("== ")[1:])


def pages_by_node(text):
    return {int(node): int(pages) for node, pages in re.findall(r" N(\d+)=(\d+)", text)}


@pytest.mark.parametrize("kernel", KERNELS)
def test_policies_are_obeyed_on_several_nodes(kernel):
    qemu.run(machine(kernel), ["guesttest", "memory_policies"]).check()


@pytest.mark.abel
def test_filling_a_bound_node_kills_only_its_filler():
    script = f"""
        dd if=/dev/zero bs=20M count=1 | sleep 1000 &
        numactl --preferred=1 dd if=/dev/zero of=/dev/null bs={NODE_MIB}M count=1; echo $?
        numactl --membind=1 awk 'BEGIN {{ for (s = "x";; s = s s) ; }}'; echo $?
        pidof dd | wc -w
    """
    files = packages.files_for(["numactl"])
    result = qemu.run(machine("abel"), ["sh", "-c", script], files).check()
    assert result.stdout.split() == [b"0", b"137", b"1"]


def test_numactl_describes_the_machine_and_the_policy(output):
    hardware = output["numactl --hardware"]
    assert "available: 2 nodes (0-1)" in hardware and "node 1 cpus: 1\n" in hardware
    assert NODE_MIB / 2 < int(re.search(r"node 1 size: (\d+) MB", hardware)[1]) <= NODE_MIB
    shown = output["numactl --membind=1 --cpunodebind=0 numactl --show"]
    assert {"policy: bind", "physcpubind: 0 ", "membind: 1 "} <= set(shown.splitlines())


def test_numactl_places_memory(output):
    assert pages_by_node(output["numactl --membind=1 --cpunodebind=0 sh filled"]).keys() == {1}
    assert pages_by_node(output["numactl --cpunodebind=1 sh filled"]).keys() == {1}
    spread = pages_by_node(output["numactl --interleave=all sh filled"])
    assert spread.keys() == {0, 1} and max(spread.values()) < 2 * min(spread.values())


def test_migratepages_moves_memory_and_numastat_shows_it(output):
    moved = output["numactl --preferred=0 sh filled 0 1"]
    assert pages_by_node(moved).keys() == {1}
    assert float(re.search(r"(?m)^Private +\S+ +(\S+)", moved)[1]) >= 8
    interleaved = re.search(r"interleave_hit +(\d+) +(\d+)", output["numastat"]).groups()
    assert all(int(pages) > 0 for pages in interleaved)
    assert float(re.search(r"MemTotal +\S+ +(\S+)", output["numastat -m"])[1]) > NODE_MIB / 2


def test_lscpu_finds_the_nodes_and_caches(output):
    assert re.search(r"NUMA node1 CPU\(s\): +1\n", output["lscpu"])
    assert re.search(r"L1d.*\(2 instances\)", output["lscpu"])
    assert re.search(r"(?m)^1,1,,1,1,1", output["lscpu --parse=cpu,node,cache"])


def test_chrt_and_cyclictest_run_in_real_time(output):
    assert re.search(
        r"policy: SCHED_RR\n.*priority: 30", output["chrt --rr 30 sh -c chrt --pid $$"]
    )
    threads = re.findall(
        r"P:80 I:\d+ C: *(\d+) Min: *\d+",
        output["cyclictest --mlockall --priority=80 --smp --loops=20 --quiet"],
    )
    assert len(threads) == 2 and "20" in threads


def test_each_core_counts_its_interrupts_and_turns(output):
    ticks = re.search(r"LOC: +(\d+) +(\d+)", output["cat /proc/interrupts"]).groups()
    assert all(int(count) > 0 for count in ticks)
    assert re.search(r"(?m)^ *\d+: +(0 +)?[1-9]\d* .*PCI", output["cat /proc/interrupts"])
    cores = re.findall(r"(?m)^cpu\d.* (\d+) \d+ (\d+)$", output["cat /proc/schedstat"])
    assert len(cores) == 2 and all(int(time) > 0 and int(turns) > 0 for time, turns in cores)
