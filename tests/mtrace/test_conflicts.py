"""Conflict mode finds what was planted, under the right rules, and nothing else."""

import platform

import pytest

from abel import qemu, qemu10
from abel.mtrace import conflicts, session
from abel.mtrace.images import images_in

pytestmark = pytest.mark.slow_on_linux

PLANTS = [
    *("true", "false", "none", "straddle", "alias"),
    *("seek", "parent", "contents", "shootdown", "ticks"),
]


def trace_plants(kernel, planted):
    trace = conflicts.run(
        qemu.Machine(kernel, cpus=2),
        session.whole_command(kernel, ["./planted", *PLANTS]),
        {"planted": planted},
        images=images_in({"planted": planted}),
    )
    trace.completed().check()
    assert all(window.finished and window.calls == 2 for window in trace.windows)
    return dict(zip(PLANTS, trace.windows, strict=True))


@pytest.fixture(scope="module")
def windows(kernel, planted):
    return trace_plants(kernel, planted)


def test_true_conflict_is_named_on_both_sides(windows, planted_at):
    [conflict] = windows["true"].strict
    assert (conflict.data, conflict.false_sharing) == ("counter.value", False)
    for core, access in enumerate([conflict.first, conflict.second]):
        assert (access.core, access.write, access.context) == (core, True, "user")
        assert (access.function, access.source) == ("true_sharing", planted_at["counter"])


def test_false_sharing_names_both_fields(windows, planted_at):
    [conflict] = windows["false"].strict
    assert (conflict.data, conflict.false_sharing) == ("pair.left / pair.right", True)
    assert conflict.first.source == planted_at["left"]
    assert conflict.second.source == planted_at["right"]


def test_access_that_straddles_two_lines_uses_both(windows):
    [conflict] = windows["straddle"].strict
    assert conflict.data == "split.straddling / split.rest"


def test_lines_are_physical(windows):
    [conflict] = windows["alias"].strict
    assert not conflict.false_sharing


@pytest.mark.parametrize("plant", ["none", "parent", "ticks"])
def test_shared_reads_and_timer_interrupts_are_no_conflict(windows, plant):
    assert windows[plant].paper == windows[plant].strict == ()


def test_shared_offset_conflicts_under_both_rules(kernel, windows):
    assert windows["seek"].paper and windows["seek"].strict
    for conflict in windows["seek"].paper:
        assert conflict.first.context == conflict.second.context == "syscall"
        assert not conflict.first.function.startswith("0x")
        if kernel == "abel":
            assert "::" in conflict.data
            assert conflict.first.source and conflict.second.source


@pytest.mark.parametrize("plant", ["true", "false", "contents", "shootdown"])
def test_paper_rules_see_only_kernel_data_in_system_calls(windows, plant):
    assert windows[plant].strict
    assert windows[plant].paper == ()


def test_strict_rules_include_shootdown_handlers(windows):
    sides = [side for each in windows["shootdown"].strict for side in (each.first, each.second)]
    assert any(side.context == "shootdown" and side.core == 0 for side in sides)


@pytest.mark.abel
def test_windows_survive_a_panic(planted):
    command = ["sh", "-c", "./planted true; echo c >/proc/sysrq-trigger"]
    trace = conflicts.run(qemu.Machine(cpus=2), command, {"planted": planted})
    assert "panicked" in str(trace.error)
    assert [len(window.strict) for window in trace.windows] == [1]


@pytest.mark.abel
@pytest.mark.skipif(
    platform.freedesktop_os_release().get("VERSION_CODENAME") != "bookworm",
    reason="the second QEMU comes from Debian 12's backports",
)
@pytest.mark.exhaustive
def test_qemu_10_finds_the_same(planted, monkeypatch):
    def found():
        windows = trace_plants("abel", planted)
        exact = [windows[plant].strict for plant in ("true", "false", "straddle", "alias")]
        return exact, [(bool(each.paper), bool(each.strict)) for each in windows.values()]

    expected = found()
    monkeypatch.setenv("ABEL_QEMU", str(qemu10.program()))
    assert found() == expected
