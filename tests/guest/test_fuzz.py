"""Proof that the fuzzer notices each kind of fault."""

import re

import pytest

from abel import qemu
from abel.base.errors import AbelError
from abel.base.paths import ROOT
from abel.fuzz import crashes, differences
from abel.fuzz.encoding import calls_in, encode, from_text, to_text
from abel.fuzz.generator import Generator

MACHINE = qemu.Machine(cpus=2, memory_mib=256)
HARMLESS = ["getuid", 'mkdir "d" 0777', "sched_yield"]

CHANGE_THE_MACHINE = {"reboot", "clock_settime", "settimeofday"}
NEED_THEIR_OWN_STACK = {"vfork", "rt_sigreturn"}
NEVER_MADE = CHANGE_THE_MACHINE | NEED_THEIR_OWN_STACK
ONLY_ON_ABEL = {"fstatx", "spawn", "munmap_async"}


def calls_of_the_kernel():
    sources = [path for folder in ("kernel", "vm", "fs") for path in (ROOT / folder).rglob("*.cc")]
    return {
        name
        for path in sources
        for name in re.findall(r"\b(?:REPEATABLE_)?SYSCALL\((\w+)", path.read_text())
    }


def calls_of(generator):
    """Those that its subjects lead to."""
    names = [name + end for name in generator.rules["subject"] for end in ("", "_setup")]
    for name in names:
        inner = re.findall(r"<(\w+)>", " ".join(generator.rules[name]))
        names += set(inner) - set(names)
    lines = [line for name in names for line in generator.rules[name]]
    return {call.split()[0] for line in lines for call in calls_in(line)}


def test_grammar_has_every_call_of_the_kernel():
    assert calls_of_the_kernel() - calls_of(Generator(1)) == NEVER_MADE


def test_comparison_has_every_call_that_linux_has_too():
    left_out = calls_of_the_kernel() - calls_of(Generator(1, portable=True))
    assert left_out == NEVER_MADE | ONLY_ON_ABEL


def test_subjects_can_be_chosen():
    assert Generator(1, ["pipes"]).fresh().subjects == ["pipes"]
    with pytest.raises(AbelError, match="pips is not one of the subjects"):
        Generator(1, ["pips"])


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
@pytest.mark.exhaustive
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
    wake = ["pipe2 PAIR 0 -> $r $w", "background $child read $r OUT 9", "write $w DATA 5"]
    programs = {
        (): [*HARMLESS, "~getpid", "uname JUNK", *wake, "read $r OUT 1"],
        ("fstatx: N on Abel, ENOSYS on Linux",): ["child $c fstatx 0 JUNK 0 ; getuid", "uname OUT"],
        ("fstatx: EBADF on Abel, ENOSYS on Linux", "uname: different output"): [
            "fstatx -1 JUNK 0",
            "uname OUT",
        ],
    }
    lacking = ["syslog 5 0 0", "uname OUT"]
    *found, refused = differences.compare(qemu.Machine(), [*programs.values(), lacking])
    assert [tuple(finding.kind for finding in each.findings()) for each in found] == list(programs)
    assert (found[0].abel[6, 0].result, found[0].abel[6, 0].delay) == (5, 1)
    assert refused.abel[0, 0].lacking
    assert not refused.findings()
