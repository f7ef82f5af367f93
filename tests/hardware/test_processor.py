"""The processor's optional means: each is used where it exists, and does what it is there for."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from abel import bochs, qemu
from abel.base.paths import built

pytestmark = pytest.mark.abel

TRIPS = 100
WAYS = [(kind, cpu) for kind in ("futex", "pipe") for cpu in (0, 1)]
USING = "dmesg | sed -n 's/.*using: //p'"
TESTS = "guesttest registers copy_sizes shootdown signal_frames"
ALL_OFF = ["nopcid", "nofsgsbase", "noxsaveopt", "idle=halt", "lapic=notscdeadline"]
SKYLAKE = bochs.Machine(bochs.INTEL, cpus=2, memory_mib=256, timeout=300)


def round_trips(machine, compile_for_guest):
    """What the kernel says that it uses, and all cores' counts for each way."""
    program = compile_for_guest(Path(__file__).with_name("round_trips.c"))
    script = "\n".join([USING, *(f"./round_trips {kind} {cpu} {TRIPS}" for kind, cpu in WAYS)])
    # Relaying the output meanwhile would add another process's switches to the counts.
    script = f"({script}) >counts; cat counts"
    result = bochs.run(machine, ["sh", "-ec", script], {"round_trips": program}).check()
    using, *lines = result.stdout.decode().splitlines()
    headings = lines[0].split()
    sums = [dict(zip(headings, line.split(), strict=True)) for line in lines if " all " in line]
    counts = [{name: int(row[name]) for name in row if row[name].isdigit()} for row in sums]
    return using, dict(zip(WAYS, counts, strict=True))


@pytest.fixture(scope="module")
def trips_with_everything(compile_for_guest):
    return round_trips(SKYLAKE, compile_for_guest)


def test_each_feature_is_chosen(trips_with_everything):
    assert trips_with_everything[0] == "PCID, FSGSBASE, XSAVEOPT, TSC-deadline, mwait"


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_round_trip_flushes_nothing(trips_with_everything, way):
    counts = trips_with_everything[1][way]
    assert counts["tlb"] == counts["invlpg"] == 0
    assert counts["cr3"] >= TRIPS
    # An alarm is set once, and the next is set when it rings. Nothing else writes an MSR.
    assert counts["msr"] <= 2 * counts["timer"] + TRIPS // 10
    # Only a core that has stopped ticking needs an interrupt.
    assert counts["ipis"] <= TRIPS // 10


@pytest.mark.exhaustive
def test_each_feature_can_be_turned_off(compile_for_guest):
    using, trips = round_trips(replace(SKYLAKE, kernel_options=ALL_OFF), compile_for_guest)
    assert using == "hlt"
    assert trips["pipe", 0]["tlb"] >= 2 * TRIPS and trips["pipe", 0]["msr"] >= 2 * TRIPS
    assert trips["pipe", 1]["ipis"] >= TRIPS


@pytest.mark.parametrize(
    ("model", "using"),
    [
        ("qemu64", "hlt"),
        pytest.param("max,la57=off,xsaveopt=off", "FSGSBASE, hlt", marks=pytest.mark.exhaustive),
    ],
)
def test_processors_that_lack_features(model, using):
    machine = qemu.Machine(cpus=2, cpu_model=model, timeout=300)
    result = qemu.run(machine, ["sh", "-ec", f"{USING}; guesttest registers copy_sizes"]).check()
    assert result.stdout.decode().splitlines()[0] == using


# Sandy Bridge has PCID without INVPCID, and Tiger Lake has fast short moves.
@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "model", ["corei7_sandy_bridge_2600k", bochs.INTEL, "tigerlake", bochs.AMD]
)
def test_registers_copies_and_shootdowns(model):
    script = f"{USING}; {TESTS}"
    result = bochs.run(replace(SKYLAKE, model=model), ["sh", "-ec", script]).check()
    assert result.stdout.startswith(b"PCID") == (model != bochs.AMD)


def kernel_without(function, folder):
    """A copy of the kernel, in which the function returns at once."""
    with built("kernel.debug").open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".symtab").iter_symbols()
        (address,) = [each["st_value"] for each in symbols if re.fullmatch(function, each.name)]
    with built("kernel.elf").open("rb") as file:
        (offset,) = ELFFile(file).address_offsets(address % 2**32)
    image = bytearray(built("kernel.elf").read_bytes())
    image[offset] = 0xC3  # ret
    (folder / "kernel.elf").write_bytes(image)
    return folder / "kernel.elf"


@pytest.mark.exhaustive
@pytest.mark.parametrize("is_planted", [False, True])
def test_missing_invalidation_is_noticed(is_planted, tmp_path):
    """Other cores answer a shootdown, but flush nothing."""
    kernel = kernel_without(r"_ZN3tlb14flush_pages_of\w+", tmp_path) if is_planted else None
    script = f"{USING}; guesttest shootdown.munmap shootdown.mprotect"
    result = bochs.run(replace(SKYLAKE, cpus=4, kernel=kernel), ["sh", "-c", script])
    assert result.stdout.startswith(b"PCID")
    assert result.stdout.endswith(
        b"0 passed, 2 failed\n" if is_planted else b"2 passed, 0 failed\n"
    )


def test_closed_files_are_reused_while_in_the_cache():
    """Two or three ticks' worth would be several megabytes."""
    script = """
        slab() { awk '$1 == "Slab:" { print $2 }' /proc/meminfo; }
        slab
        callbench --mode open:1 --cores 1 --operations 100000 >/dev/null &
        while kill -0 $! 2>/dev/null; do slab; usleep 20000; done
        wait $!
    """
    result = qemu.run(qemu.Machine(icount=True, timeout=300), ["sh", "-c", script]).check()
    before, *during = map(int, result.stdout.split())
    print(before, during)
    assert len(during) > 2 and max(during) - before < 768
