"""The guest's own tools: the trace, the counters, the lock statistics and the profiler."""

import re
from xml.etree import ElementTree

import pytest

from abel import cli, qemu
from abel.debug import flamegraph

pytestmark = pytest.mark.abel


def output_of(script, **settings):
    machine = qemu.Machine(**{"cpus": 2, **settings})
    return qemu.run(machine, ["sh", "-c", f"exec 2>&1; {script}"]).check().stdout.decode()


def test_trace_shows_the_calls_of_descendants_only():
    trace = output_of("""
        while :; do rmdir bystander 2>/dev/null; done &
        ktrace sh -c '(sh -c "sleep 0.1; mkdir orphan" &); until [ -d orphan ]; do sleep 0.05; done
                      mkdir "no/a
b"; exit 3'
        echo status $?
    """)
    assert re.search(r'^\d+ +mkdir\(path="orphan", mode=0777\)', trace, re.MULTILINE)
    assert 'mkdir(path="no/a\\012b", mode=0777)' in trace
    assert " = -2 (No such file or directory)\n" in trace
    assert trace.endswith("exit_group(status=3) ...\nstatus 3\n")
    assert "bystander" not in trace


def test_trace_loses_no_line():
    counts = output_of("""
        copy='dd if=/dev/zero of=/dev/null bs=7 count=3000 2>/dev/null'
        ktrace -o trace sh -c "$copy & $copy; wait"
        grep -c 'write(fd=1, .*, size=7)' trace; grep -c ' = 7$' trace
    """)
    calls, results = map(int, counts.split())
    assert calls == 6000 and results >= 12000


def test_tracer_may_attach_and_die_but_not_share():
    output = output_of("""
        (until [ -e stop ]; do :; done; echo carried on) & worker=$!
        ktrace -o trace -p $worker & tracer=$!
        until [ -s trace ]; do sleep 0.01; done
        ktrace true
        kill -STOP $tracer; sleep 0.3; kill -KILL $tracer; touch stop; wait $worker
        ktrace -p 99999
        su user -c 'ktrace true; kstat counters true; cat /proc/abel/locks'
        grep -q 'path="stop"' trace
    """)
    for line in ["/dev/ktrace: Resource busy", "carried on", "99999: No such process", "only root"]:
        assert line in output
    assert output.count("Permission denied") == 2


def counters(text):
    headings, *rows = (line.split() for line in text[text.index("core ") :].splitlines())
    return {row[0]: dict(zip(headings, row, strict=True)) for row in rows}


def test_counters_tell_the_cores_apart():
    busy = "timeout 1 taskset 2 sh -c 'while :; do :; done'"
    table = counters(output_of(f"taskset 1 kstat counters {busy}; true", icount=True))
    assert int(table["1"]["user_ms"]) > 900 > 10 * int(table["0"]["user_ms"])
    assert 230 < int(table["1"]["timer"]) < 520  # every 4 ms, for between one and two seconds
    assert int(table["all"]["timer"]) == int(table["0"]["timer"]) + int(table["1"]["timer"])


@pytest.mark.alone
def test_build_with_statistics_counts_calls_and_finds_the_contended_lock():
    """The sanitized kernel is such a build."""
    output = output_of(
        """
        write='timeout 1 dd if=/dev/zero bs=16k count=2000'
        kstat locks sh -c "taskset 1 $write & taskset 2 $write; wait" >shared 2>/dev/null
        cat /proc/abel/locks
        kstat counters taskset 2 dd if=/dev/zero of=/dev/null bs=1 count=5000
        """,
        sanitized=True,
    )
    assert re.search(
        r"^\d+ waits, .* in\n(  .*\n)*  \w+ OpenMemfsFile::write", output, re.MULTILINE
    ), output
    assert 10_000 < int(counters(output)["1"]["syscalls"]) < 10_200


@pytest.mark.parametrize("timer", [[], ["-M", "hpet=off"]], ids=["hpet", "pit"])
def test_profile_sees_into_the_kernel_on_every_core(timer, tmp_path):
    script = """kstat profile -r 2000 sh -c '
        taskset 1 awk "BEGIN { for (i = 0; i < 100000; i++); }"
        taskset 2 dd if=/dev/urandom of=/dev/null bs=1M count=40'
    """
    log = output_of(script, icount=True, qemu_options=timer)
    tasks = flamegraph.parse(log.encode())[0].callees
    assert tasks["awk"].callees["[user]"].samples > 0.9 * tasks["awk"].samples > 50
    calls = tasks["dd"].callees["syscall_entry"].callees
    assert calls["enter_sys_read"].samples > 0.9 * tasks["dd"].samples > 50

    (tmp_path / "log").write_text(f"\x1b[2Jnoise; 1\n{log}".replace("\n", "\r\n"))
    assert cli.main(["flamegraph", str(tmp_path / "log"), f"--output={tmp_path}/graph.svg"]) == 0
    boxes = {
        box[0].text.partition(": ")[0]: float(box[1].get("width"))
        for box in ElementTree.parse(tmp_path / "graph.svg").findall("{*}g")
    }
    assert boxes["dd"] / boxes["awk"] == pytest.approx(
        tasks["dd"].samples / tasks["awk"].samples, rel=0.01
    )


@pytest.mark.parametrize(
    ("log", "status", "message"),
    [
        (b"boot noise\n", cli.FAILURE_STATUS, "holds no profile"),
        (b"# profile at 997 Hz\n# end of profile\n", cli.FAILURE_STATUS, "no samples"),
        (b"# profile at 997 Hz\nsh;a<b> 3\nsh;c 1", 0, "cut short"),
    ],
)
def test_damaged_profile_is_explained(log, status, message, tmp_path, capsys):
    (tmp_path / "log").write_bytes(log)
    assert cli.main(["flamegraph", str(tmp_path / "log"), f"--output={tmp_path}/g.svg"]) == status
    assert message in capsys.readouterr().err
