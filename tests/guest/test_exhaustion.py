"""A user who takes all of something is stopped. Files stay whole, and root's shell works."""

from pathlib import Path

import pytest

from abel import qemu

pytestmark = pytest.mark.abel

NO_MEMORY, NO_SPACE, TRY_AGAIN = "Out of memory", "No space left on device", "Resource temporarily"
STOPPED_BY = {
    "forks": (NO_MEMORY, TRY_AGAIN),
    "threads": (TRY_AGAIN, "Killed"),
    "memory": ("Killed",),
    "shared-memory": ("Killed",),
    "page-tables": (NO_MEMORY, "Killed"),
    "copies": ("Bad address",),
    "file-data": (NO_SPACE,),
    "file-names": (NO_SPACE,),
    "descriptors": (NO_MEMORY,),
    "pipes": (NO_MEMORY,),
    "unread-streams": (NO_MEMORY, "No buffer space"),
    "unread-datagrams": (NO_MEMORY, "No buffer space"),
}

SCRIPT = r"""
set -e
free_kib() { echo 3 >/proc/sys/vm/drop_caches; awk '/^MemFree/ { print $2 }' /proc/meminfo; }
head -c 300000 /dev/urandom >kept; sum=$(md5sum <kept)
sleep 1000 & bystander=$!
before=$(free_kib)
mkdir -m 777 /tmp/offender; cd /tmp/offender
set -- $(exhaust "$1"); group=$1; shift; echo "$*"
cd
for round in 1 2 3; do [ "$(cat kept | md5sum)" = "$sum" ]; ps >/dev/null; done
echo shell works
while kill -9 -$group 2>/dev/null; do usleep 1000; done
rm -r /tmp/offender
kill -0 $bystander; grep -q '(sleeping)' /proc/$bystander/status
echo $((before - $(free_kib))); kill $bystander
"""


@pytest.fixture(scope="module")
def exhaust(compile_for_guest):
    return compile_for_guest(Path(__file__).with_name("exhaust.c"))


@pytest.mark.parametrize("kind", STOPPED_BY)
def test_only_the_offender_pays(exhaust, kind):
    machine = qemu.Machine(cpus=2, memory_mib=96, timeout=300)
    result = qemu.run(machine, ["sh", "-c", SCRIPT, "sh", kind], {"exhaust": exhaust}).check()
    stopped_by, shell, lost_kib = result.stdout.decode().splitlines()
    assert stopped_by.startswith(STOPPED_BY[kind])
    assert shell == "shell works"
    assert int(lost_kib) < 256


def test_every_family_of_calls_works_on_scattered_memory(compile_for_guest):
    scatter = compile_for_guest(Path(__file__).with_name("scatter.c"))
    families = "large_requests spawn pipes sockets udp terminals polling names system_v"
    command = ["scatter", "12", "guesttest", *families.split()]
    machine = qemu.Machine(cpus=2, memory_mib=256, timeout=300)
    qemu.run(machine, command, {"scatter": scatter}).check()


def test_random_bytes_differ_between_boots():
    command = ["od", "-An", "-N16", "-tx8", "/dev/urandom"]
    models = ["max,la57=off", "max,la57=off,rdrand=off"] * 2
    draws = {qemu.run(qemu.Machine(cpu_model=model), command).check().stdout for model in models}
    assert len(draws) == len(models)
