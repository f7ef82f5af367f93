"""`abel plot`, on what a serial console really carries."""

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


@pytest.mark.parametrize(
    "text", [b"", HEADER, b"../up,mode,1,1,1,1\n", b"a,b,0,1,1,1\na,b,1,1,1,nan\n"]
)
def test_file_without_results_is_refused(text, tmp_path, capsys):
    (tmp_path / "log").write_bytes(text)
    assert cli.main(["plot", str(tmp_path / "log")]) == cli.FAILURE_STATUS
    assert "no finished row" in capsys.readouterr().err
