"""Proof that the fuzzer notices each kind of fault."""

import re

import pytest

from abel import qemu
from abel.errors import AbelError
from abel.fuzz import crashes, differences
from abel.fuzz.encoding import encode, from_text, to_text
from abel.fuzz.generator import GRAMMAR_FILES, Generator
from abel.paths import ROOT

MACHINE = qemu.Machine(cpus=2, memory_mib=256)
HARMLESS = ["getuid", 'mkdir "d" 0777', "sched_yield"]

CHANGE_THE_MACHINE = {"reboot", "clock_settime", "settimeofday"}
NEED_THEIR_OWN_STACK = {"vfork", "rt_sigreturn"}


def test_grammar_has_every_call_of_the_kernel():
    sources = [path for folder in ("kernel", "vm", "fs") for path in (ROOT / folder).rglob("*.cc")]
    calls = {name for path in sources for name in re.findall(r"\bSYSCALL\((\w+)", path.read_text())}
    grammar = "".join(path.read_text() for path in GRAMMAR_FILES)
    fuzzed = set(re.findall(r"(?:[,:;] |    )!?(\w+)", grammar))
    assert calls - fuzzed == CHANGE_THE_MACHINE | NEED_THEIR_OWN_STACK


def test_seed_fixes_the_programs():
    first, again, other = (Generator(seed).fresh() for seed in (1, 1, 2))
    assert first == again != other
    assert from_text(f"# a comment\n{to_text([first.lines, other.lines])}") == [
        first.lines,
        other.lines,
    ]


def test_unknown_names_are_reported():
    with pytest.raises(AbelError, match=r"unknown names: O_MISTAKE, opne$"):
        encode([['opne "a" O_MISTAKE']])


@pytest.mark.abel
def test_bad_syntax_is_reported():
    with pytest.raises(AbelError, match="cannot parse"):
        crashes.run_batch(MACHINE, [["close }"]])


@pytest.mark.abel
def test_planted_panic_is_found_and_shrunk():
    cause = ['openat PROC_FD "sysrq-trigger" O_WRONLY -> $fd', 'write $fd "c" 1']
    programs = [HARMLESS, ["getpid", cause[0], "getpid", cause[1]], HARMLESS]
    finding = crashes.run_batch(MACHINE, programs).finding
    assert finding.kind == "panic"
    assert crashes.shrunk(MACHINE, finding).programs == [cause]


@pytest.mark.abel
def test_planted_leak_is_found():
    leak = ["shmget IPC_PRIVATE 0x40000 0600 -> $id", "shmat $id ARENA 0", "mlock ARENA 0x40000"]
    assert crashes.run_batch(MACHINE, [HARMLESS, leak]).finding.kind == "leak"


@pytest.mark.abel
def test_coverage_credits_the_first_program_to_reach_code():
    pair = ["socketpair AF_UNIX SOCK_STREAM 0 PAIR -> $a $b", "write $a DATA 9", "read $b OUT 9"]
    batch = crashes.run_batch(qemu.Machine(), [HARMLESS, pair, pair])
    assert batch.calls == 9
    assert len(batch.reached[1]) > len(batch.reached[2]) + 100


@pytest.mark.abel
@pytest.mark.linux
def test_planted_differences_are_found():
    programs = [HARMLESS, [*HARMLESS, "fstatx 0 JUNK 0", "getpid"], ["uname OUT"]]
    found = [
        differences.first_difference(*runs) for runs in differences.run_on_both(MACHINE, programs)
    ]
    kinds = [finding and finding.kind for finding in found]
    assert kinds == [None, "fstatx: 0 on Abel, ENOSYS on Linux", "uname: different output"]
