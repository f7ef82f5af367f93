"""`abel ops`, with made-up measurements, and the sizes of callbench's modes."""

import csv
from xml.etree import ElementTree

import pytest

from abel import qemu
from abel.base.errors import AbelError
from abel.bench.measure import Count
from abel.bench.ops import catalog, costs, hidden, record
from abel.mtrace.count import Hidden

COUNTS = {
    "abel": {"getppid": Count(50, 0), "umask": Count(100, 1), "fork": Count(9000, 10)},
    "linux": {"getppid": Count(400, 0), "umask": Count(200, 2), "fork": Count(3000, 40)},
}
TIMES = {"abel": dict.fromkeys(COUNTS["abel"], 1.0), "linux": dict.fromkeys(COUNTS["abel"], 5.0)}


def test_selection():
    assert catalog.select(["pipe", "pread:3K", "pipe:1"]) == ["pipe:1", "pipe:64K", "pread:3K"]
    assert catalog.select(["threads"]) == catalog.FAMILIES["threads"].split()
    with pytest.raises(AbelError, match="preed:1 is neither a family"):
        catalog.select(["preed:1"])


def test_table_is_worst_first_with_geometric_means(capsys):
    costs.show(costs.worst_first(COUNTS, TIMES), {"abel": {"fork": Count(6000, 0)}})
    rows = {
        words[0]: words[1:]
        for line in capsys.readouterr().out.splitlines()
        if (words := line.split())
    }
    assert [name for name in rows if name in COUNTS["abel"]] == ["fork", "umask", "getppid"]
    assert " ".join(rows["fork"]) == "9,000 3,000 3.00 10.0 40.0 0.25 1.00 5.00 0.20 +50%"
    assert rows["entry"] == ["2", "4.00", "5.00"]


def test_facilities_stay_out_of_the_published_mean(capsys, monkeypatch):
    assert len(catalog.BASIC) == 152
    monkeypatch.setitem(catalog.FACILITIES, "bells", "ring:1")
    counts = {kernel: {**COUNTS[kernel], "ring:8": Count(100, 0)} for kernel in COUNTS}
    costs.show(costs.worst_first(counts, {}), {"abel": {}})
    basic, facilities = capsys.readouterr().out.split("of a facility in use")
    assert "ring:8" not in basic
    assert basic.split("all ")[-1].split()[:2] == ["3", "1.75"]
    assert facilities.split("all ")[-1].split() == ["1", "1.00"]


def test_files(tmp_path):
    costs.save(costs.worst_first(COUNTS, TIMES), tmp_path)
    worst = next(csv.DictReader((tmp_path / "costs.csv").read_text().splitlines()))
    assert (worst["operation"], worst["family"]) == ("fork", "processes")
    assert (worst["abel_instructions"], worst["linux_microseconds"]) == ("9000.000", "5.000")
    assert ElementTree.parse(tmp_path / "costs.svg").getroot().tag.endswith("svg")


def test_recording_some_keeps_the_rest(tmp_path, monkeypatch):
    before = record.read()
    copy = tmp_path / "counts.txt"
    copy.write_text(record.PATH.read_text())
    monkeypatch.setattr(record, "PATH", copy)
    record.update(COUNTS)
    assert record.read() == {kernel: before[kernel] | COUNTS[kernel] for kernel in qemu.KERNELS}


def test_what_instructions_hide(tmp_path, capsys):
    quiet, busy = Hidden(0.04, 0, 0.04, 0, 0, 20, 300), Hidden(2, 0, 2, 1, 0, 1500, 9000)
    counts = {
        "abel": {"umask": quiet, "fork": busy},
        "linux": {"umask": Hidden(0, 0, 0, 0, 0, 10, 100), "fork": busy._replace(msr_writes=0)},
    }
    hidden.show(counts)
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "fork 2.0 2.0 0.0 0.0 2.0 2.0 1.0 0.0 0.0 0.0 1,500 1,500 9,000 9,000" in lines
    assert "More MSR writes than Linux: fork" in lines
    assert "More TLB flushes than Linux: no operation" in lines
    hidden.save(counts, tmp_path)
    assert "\nfork,linux,2,0,2,0,0,1500,9000\n" in (tmp_path / "hidden.csv").read_text()


@pytest.mark.abel
def test_sizes_of_modes():
    modes = ["pread:2K", "pread:0", "pread:1X", "pread:9999999T", "getppid:1"]
    script = "; ".join(f"callbench --mode {mode} --operations 2; echo $?" for mode in modes)
    result = qemu.run(qemu.Machine(), ["sh", "-c", script])
    lines = result.stdout.decode().splitlines()
    assert lines[1].startswith("callbench,pread:2K,1,2,")
    assert lines[2:] == ["0", "2", "2", "2", "2"]
    assert result.stderr.decode().count("is not a size such as 100 or 64K") == 3
    assert "getppid takes no size" in result.stderr.decode()
