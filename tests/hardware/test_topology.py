"""What programs see of a lopsided machine, with Linux as the oracle."""

import pytest

from abel import qemu

# Three cores to a socket leave gaps in the APIC IDs. Node 1 has no memory, and node 2 no CPUs.
LOPSIDED = [
    *("-smp", "12,sockets=2,cores=3,threads=2"),
    *("-object", "memory-backend-ram,id=near,size=256M"),
    *("-object", "memory-backend-ram,id=far,size=256M"),
    *("-numa", "node,nodeid=0,cpus=0-5,memdev=near"),
    *("-numa", "node,nodeid=1,cpus=6-11"),
    *("-numa", "node,nodeid=2,memdev=far"),
    *("-numa", "dist,src=0,dst=1,val=31"),
    *("-numa", "dist,src=0,dst=2,val=22"),
    *("-numa", "dist,src=1,dst=2,val=16"),
]
SURVEY = """
cd /sys/devices/system
grep . node/has_cpu node/has_memory node/node?/cpulist node/node?/cpumap node/node?/distance
cd cpu/cpu9/topology
grep . physical_package_id core_id thread_siblings thread_siblings_list core_siblings_list
grep -A 25 '^processor.*: 9$' /proc/cpuinfo |
  grep -E '^(physical id|siblings|core id|cpu cores|apicid)' | head -5 | tr -d '\t'
"""
EXPECTED = """\
node/has_cpu:0-1
node/has_memory:0,2
node/node0/cpulist:0-5
node/node1/cpulist:6-11
node/node0/cpumap:03f
node/node1/cpumap:fc0
node/node2/cpumap:000
node/node0/distance:10 31 22
node/node1/distance:31 10 16
node/node2/distance:22 16 10
physical_package_id:1
core_id:1
thread_siblings:300
thread_siblings_list:8-9
core_siblings_list:6-11
physical id: 1
siblings: 6
core id: 1
cpu cores: 3
apicid: 11
"""


def lopsided(kernel):
    return qemu.Machine(kernel, 12, 512, cpu_model="Westmere", qemu_options=LOPSIDED)


def test_sys_describes_sockets_threads_and_nodes(kernel):
    assert qemu.run(lopsided(kernel), ["sh", "-c", SURVEY]).check().stdout.decode() == EXPECTED


@pytest.mark.abel
def test_node_without_memory_draws_on_the_nearest_and_then_on_the_rest():
    script = """
    used() { awk '/MemUsed/ { print int($4 / 1024) }' /sys/devices/system/node/*/meminfo | xargs; }
    used
    taskset 40 dd if=/dev/zero of=first bs=1M count=100; used
    taskset 40 dd if=/dev/zero of=second bs=1M count=200; used
    """
    output = qemu.run(lopsided("abel"), ["sh", "-c", script]).check().stdout
    start, first, second = ([int(n) for n in line.split()] for line in output.splitlines())
    assert first[2] - start[2] >= 100
    assert first[0] - start[0] < 10
    assert second[0] - start[0] >= 40
