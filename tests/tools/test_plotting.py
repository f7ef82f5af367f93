"""`abel plot`, on what a serial console really carries."""

import re

import pytest

from abel import cli
from abel.bench import logs

HEADER = b"benchmark,mode,cores,operations,seconds,ops_per_sec\r\n"
CONSOLE = (
    b"\x1b[2J\x1b[01;01H\xff\x00GNU GRUB, a, b, c, d, e\r\n\x1b[0m# kernel: Abel 0.1\r\n"
    b"# machine: Xeon $5, 20 CPUs\r\n" + HEADER + b"openbench,anyfd,1,500,1.000000,500.0\r\n"
    b"a message from the kernel\r\n\x1b[Kopenbench,anyfd,10,4000,1.000000,4000.5\r\r\n"
    b"openbench,lowest,10,900,1.000000,900.0\r\n# end\r\nAbel:~# \x1b[6n"
)
RATES = {
    ("abel", "openbench", "anyfd"): {1: 500, 10: 4000.5},
    ("abel", "openbench", "lowest"): {10: 900},
}


def test_rows_are_found_among_the_noise():
    assert logs.parse(CONSOLE) == logs.Log(RATES, ["Xeon $5, 20 CPUs"], [])


def test_log_cut_anywhere_gives_only_true_rows_and_says_so():
    for length in range(CONSOLE.index(HEADER), CONSOLE.index(b"# end") + 5):
        log = logs.parse(CONSOLE[:length])
        assert all(rates.items() <= RATES[key].items() for key, rates in log.rates.items())
        assert "cut short" in log.problems[0]


def test_failed_benchmarks_are_reported():
    log = logs.parse(CONSOLE.replace(b"# end", b"# end, but these failed: mailbench"))
    assert log.problems == ["these failed: mailbench"]


def test_results_of_make_bench_are_read():
    table = b"kernel,benchmark,mode,cores,ops_per_sec,timing\nlinux,statbench,fstat,2,7.5,timed\n"
    assert logs.parse(table) == logs.Log({("linux", "statbench", "fstat"): {2: 7.5}}, ["timed"])


def test_two_kernels_overlay(tmp_path, capsys):
    (tmp_path / "abel.log").write_bytes(CONSOLE)
    (tmp_path / "linux.log").write_bytes(CONSOLE.replace(b"Abel", b"Linux")[:-30])
    files = [str(tmp_path / name) for name in ("abel.log", "linux.log")]
    assert cli.main(["plot", *files, "--output", str(tmp_path)]) == 0
    drawing = (tmp_path / "openbench.svg").read_text()
    assert all(text in drawing for text in ("Abel, lowest", "Linux, anyfd", "20 CPUs"))
    assert "Linux, lowest" not in drawing
    assert "linux.log: it is cut short" in capsys.readouterr().err


def legend(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_bytes(text)
    paths = [str(directory / name) for name in files]
    assert cli.main(["plot", *paths, "--output", str(directory)]) == 0
    labels = re.findall("<!-- (.*, .*) -->", (directory / "openbench.svg").read_text())
    return [label.replace(f"{directory}/", "").strip() for label in labels]


def row(rate, kernel=None, mode="anyfd"):
    """As a benchmark prints it, or with no kernel as one used to."""
    header = HEADER.replace(b"sec\r", b"sec,kernel\r") if kernel else HEADER
    return header + f"openbench,{mode},1,5,1.0,{rate}.0{f',{kernel}' if kernel else ''}\n".encode()


@pytest.mark.parametrize(
    ("files", "labels"),
    [
        ({"a": row(1, "linux"), "b": row(2, "abel")}, ["Linux, anyfd", "Abel, anyfd"]),
        ({"a": row(1, "linux") + row(2, "abel")}, ["Linux, anyfd", "Abel, anyfd"]),
        ({"a": row(1), "_b": row(2)}, ["a, anyfd", "_b, anyfd"]),
        ({"x/a": row(1), "y/a": row(2)}, ["x/a, anyfd", "y/a, anyfd"]),
        ({"a": row(1, "abel"), "b": row(2, "abel")}, ["Abel (a), anyfd", "Abel (b), anyfd"]),
        ({"a": row(1) + row(1) + row(2)}, ["a, anyfd", "a, anyfd, run 2"]),
        (
            {"a": b"# kernel: Linux 6.1\n" + row(1) + b"# end\n" + row(2)},
            ["Linux, anyfd", "a, anyfd"],
        ),
        ({"a": b"# kernel: Linux 6.12.0-abel\n" + row(1, mode="x:4K")}, ["Abel, x:4K"]),
    ],
)
def test_each_curve_says_where_it_came_from(files, labels, tmp_path):
    assert legend(tmp_path, files) == labels


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff"Kernel";"cores";"benchmark";"mode";"ops_per_sec"\r\n"Linux";2;"a";"b";7.5\r\n'.encode(),
        "benchmark,mode,cores,ops_per_sec,kernel\r\na,b,2,7.5,linux\r\n".encode("utf-16"),
        b"a,b,2,15,2.0,7.5,linux",
    ],
)
def test_results_are_read_as_other_programs_save_them(text):
    assert logs.parse(text) == logs.Log({("linux", "a", "b"): {2: 7.5}})


def test_damaged_row_is_reported():
    log = logs.parse(CONSOLE.replace(b"900,", b"9[  1.5] a message\n00,"))
    assert log.problems == [
        "line 8 is left out as unreadable: openbench,lowest,10,9[  1.5] a message"
    ]


@pytest.mark.parametrize(
    "text", [b"", HEADER, b"../up,mode,1,1,1,1\n", b"a,b,0,1,1,1\na,b,1,1,1,nan\n"]
)
def test_file_without_results_is_refused(text, tmp_path, capsys):
    (tmp_path / "log").write_bytes(text)
    assert cli.main(["plot", str(tmp_path / "log")]) == cli.FAILURE_STATUS
    assert "no finished row" in capsys.readouterr().err
