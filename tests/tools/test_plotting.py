"""`abel plot`, on what a serial console really carries."""

import re
from contextlib import chdir

import pytest

from abel import cli
from abel.bench import logs
from abel.bench.logs import Series
from abel.report import plot

HEADER = b"benchmark,mode,cores,operations,seconds,ops_per_sec\r\n"
CONSOLE = (
    b"\x1b[2J\x1b[01;01H\xff\x00GNU GRUB, a, b, c, d, e\r\n\x1b[0m# kernel: Abel 0.1\r\n"
    b"# machine: Xeon $5, 20 CPUs\r\n" + HEADER + b"openbench,anyfd,1,500,1.000000,500.0\r\n"
    b"a message from the kernel\r\n\x1b[Kopenbench,anyfd,10,4000,1.000000,4000.5\r\r\n"
    b"openbench,lowest,10,900,1.000000,900.0\r\n# end\r\nAbel:~# \x1b[6n"
)
XEON = "Xeon $5, 20 CPUs"
RATES = {
    Series("abel", "openbench", "anyfd", XEON): {1: [500], 10: [4000.5]},
    Series("abel", "openbench", "lowest", XEON): {10: [900]},
}


def test_rows_are_found_among_the_noise():
    assert logs.parse(CONSOLE) == logs.Log(RATES, [XEON], [])


def test_log_cut_anywhere_gives_only_true_rows_and_says_so():
    for length in range(CONSOLE.index(HEADER), CONSOLE.index(b"# end") + 5):
        log = logs.parse(CONSOLE[:length])
        assert all(rates.items() <= RATES[key].items() for key, rates in log.rates.items())
        assert "cut short" in log.problems[-1]


def test_failed_benchmarks_are_reported():
    log = logs.parse(CONSOLE.replace(b"# end", b"# end, but these failed: mailbench"))
    assert log.problems == ["these failed: mailbench"]


def test_results_of_make_bench_are_read():
    table = b"kernel,benchmark,mode,cores,ops_per_sec,timing\nlinux,statbench,fstat,2,7.5,timed\n"
    rates = {Series("linux", "statbench", "fstat"): {2: [7.5]}}
    assert logs.parse(table) == logs.Log(rates, ["timed"])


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
    with chdir(directory):
        assert cli.main(["plot", *files, "--output", "."]) == 0
    drawing = (directory / "openbench.svg").read_text().partition('id="legend_1"')[2]
    return [label.strip() for label in re.findall("<!-- (.*, .*) -->", drawing)]


def row(rate, kernel=None, mode="anyfd"):
    """As a benchmark prints it, or with no kernel as one used to."""
    header = HEADER.replace(b"sec\r", b"sec,kernel\r") if kernel else HEADER
    return header + f"openbench,{mode},1,{rate},1,{rate}{f',{kernel}' if kernel else ''}\n".encode()


@pytest.mark.parametrize(
    ("files", "labels"),
    [
        ({"a": row(1, "linux"), "b": row(2, "abel")}, ["Linux, anyfd", "Abel, anyfd"]),
        ({"a": row(1, "linux") + row(2, "abel")}, ["Linux, anyfd", "Abel, anyfd"]),
        ({"a": row(1), "_b": row(2)}, ["a, anyfd", "_b, anyfd"]),
        ({"x/a": row(1), "y/a": row(2)}, ["x/a, anyfd", "y/a, anyfd"]),
        ({"a": row(1, "abel"), "b": row(2, "abel")}, ["Abel (a), anyfd", "Abel (b), anyfd"]),
        ({"a": row(1) + row(1) + row(2)}, ["a, anyfd"]),
        ({"a": row(1, "old") + row(2, "new")}, ["a: old, anyfd", "a: new, anyfd"]),
        (
            {"a": b"# machine: x\n" + row(1, "abel") + b"# machine: y\n" + row(2, "abel")},
            ["Abel (x), anyfd", "Abel (y), anyfd"],
        ),
        (
            {"a": b"# kernel: Linux 6.1\n" + row(1) + b"# end\n" + row(2)},
            ["Linux, anyfd", "a, anyfd"],
        ),
        ({"a": b"# kernel: Linux 6.12.0-abel\n" + row(1, mode="x:4K")}, ["Abel, x:4K"]),
    ],
)
def test_each_curve_says_where_it_came_from(files, labels, tmp_path):
    assert legend(tmp_path, files) == labels


@pytest.fixture
def drawn(tmp_path, monkeypatch):
    """Runs `abel plot` on some files' texts, and gives each plot's curves and note."""

    def run(*texts, options=()):
        plots = {}
        monkeypatch.setattr(
            plot, "scaling", lambda path, _, __, *rest: plots.setdefault(path.stem, rest)
        )
        for index, text in enumerate(texts):
            (tmp_path / str(index)).write_bytes(text)
        with chdir(tmp_path):
            assert cli.main(["plot", *map(str, range(len(texts))), "--output=.", *options]) == 0
        return plots

    return run


def test_repeated_runs_give_their_median_and_spread(drawn):
    runs = [row(rate, "abel") for rate in (10, 40, 10, 12, 11)]
    expected = [plot.Curve("abel", "anyfd", {1: 11}, spread={1: (10, 40)})]
    for curves, note in (
        *drawn(b"".join(runs)).values(),
        *drawn(*runs, options=["--merge"]).values(),
    ):
        assert curves == expected
        assert "median of 5 runs" in note


MEASURED = b"kernel,benchmark,mode,cores,ops_per_sec\nabel,b,m,1,100\nabel,b,m,4,200\n"
MODELLED = (
    b"kernel,benchmark,mode,machine,cores,modelled_ops_per_sec_per_core,modelled_over_whole_trace\n"
    b"abel,b,m,Xeon,1,80.0,1.0\nabel,b,m,Xeon,4,60.0,1.0\n"
)


def test_modelled_curve_lies_under_the_measured_one(drawn):
    curves, note = drawn(MEASURED, MODELLED)["b"]
    assert [(curve.label, curve.points) for curve in curves] == [
        ("Abel, m", {1: 100, 4: 50}),
        ("Abel, m, modelled", {1: 80, 4: 60}),
    ]
    assert "modelled, not measured, with the latencies of Xeon" in note


def test_each_modelled_machine_has_its_plot(drawn):
    plots = drawn(MEASURED, MODELLED + b"abel,b,m,../Opteron,1,70.0,1.0\n")
    assert {name: [curve.points[1] for curve in curves] for name, (curves, _) in plots.items()} == {
        "b-xeon": [100, 80],
        "b-opteron": [100, 70],
    }


def test_speedup_compares_rates_with_times(drawn):
    times = b"benchmark,mode,cores,modelled_seconds\nb,,1,0.5\nb,,4,0.125\n"
    curves, _ = drawn(MEASURED, times, options=["--speedup"])["b"]
    assert [curve.points for curve in curves] == [{1: 1, 4: 2}, {1: 1, 4: 4}]


NAMES = "kernel,benchmark,mode,cores,ops_per_sec"


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff"Kernel";"cores";"benchmark";"mode";"ops_per_sec"\r\n"Linux";2;"a";"b";1234.5\r\n',
        f"{NAMES}\r\nlinux,a,b,2,1234.5\r\n".encode("utf-16"),
        "a,b,2,2469,2.0,1234.5,linux",
        f",{NAMES}\n0,linux,a,b,2.0,1234.5\n",
        f"{NAMES},note\rlinux,a,b,2,1.2345E+03,\r",
        f"time,{NAMES}\n2026-01-04 10:00:00,linux,a,b,2,1234.5,,\n,,,,,\n",
        f'Results\n\n{NAMES}\nlinux,a,b,2,"1,234.50"',
        "ops_per_sec,kernel,benchmark,mode,cores\n1234.5,linux,a,b,2",
        "sep=;\nKernel;Benchmark;Mode;Cores;Ops per sec\nlinux;a;b;2;1234,5\n",
        f"{NAMES};x\nlinux;a;b;2;1.234,500;1\n".replace(",", ";", 4),
        f"{NAMES};x\nlinux;a;b;2;1\xa0234,5;1\n".replace(",", ";", 4),
        *(f"{NAMES},x\nlinux,a,b,2,1234.5,\n".replace(",", other) for other in ("\t", "|", ", ")),
        f"{NAMES}\nlinux,a,b,2,1234.5\n".replace(",", "  "),
    ],
)
def test_results_are_read_as_other_programs_save_them(text):
    data = text if isinstance(text, bytes) else text.encode()
    assert logs.parse(data) == logs.Log({Series("linux", "a", "b"): {2: [1234.5]}})


@pytest.mark.parametrize(("other", "rate"), [("0,5", 1234), ("0.5", 1.234), ("5", None)])
def test_other_numbers_tell_thousands_from_decimals(other, rate):
    log = logs.parse(f"benchmark;mode;cores;ops_per_sec;x\na;b;1;1.234;{other}\n".encode())
    assert list(log.rates.values()) == ([{1: [rate]}] if rate else [])
    assert ["decimals or for thousands" in each for each in log.problems] == [True] * (not rate)


@pytest.mark.parametrize(
    "stamp",
    [
        "[2026-01-04 10:00:00.123] ",
        "[   12.345678]",
        "Jan 04 10:00:00 ",
        "Jan 04 10:00:00 host sweep[7]: ",
        "2026-01-04T10:00:00.1234567Z ",
        "2026-01-04 10:00:00,123 INFO ",
        "1767520800.123456\t",
    ],
)
@pytest.mark.parametrize("text", [CONSOLE, MEASURED], ids=["sweep", "bench"])
def test_timestamps_change_nothing(stamp, text):
    stamped = b"".join(stamp.encode() + line + b"\n" for line in text.split(b"\n"))
    assert logs.parse(stamped) == logs.parse(text)


@pytest.mark.parametrize(
    ("damaged", "reason"),
    [
        ("openbench,lowest,10,9[  1.5] a message", "it has 4 cells, not 7"),
        ("openbench,low", "it has 2 cells, not 7"),
        ("0,900,1.000000,900.0,abel", "it has 5 cells, not 7"),
        ("mine,lowest,10,900,1,#DIV/0!,abel", "ops_per_sec is '#DIV/0!'"),
        ("mine,lowest,10,900,1,,abel", "ops_per_sec is empty"),
        ("mine,lowest,10,900,1,-900,abel", "ops_per_sec is '-900'"),
        ("mine,lowest,2.5,900,1,900,abel", "cores is '2.5'"),
        ("mine,low\ufffdst,10,900,1,900,abel", "mode is 'low\ufffdst'"),
        ("../mine,lowest,10,900,1,900,abel", "benchmark is '../mine'"),
    ],
)
def test_each_damaged_row_is_reported(damaged, reason):
    log = logs.parse(row(1, "abel") + f"{damaged}\n{damaged}\n".encode() + row(2, "abel"))
    assert log.problems == [f"line {n} is left out, as {reason}: {damaged}" for n in (3, 4)]
    assert list(log.rates.values()) == [{1: [1, 2]}]


def test_dropped_digit_is_noticed():
    (problem,) = logs.parse(CONSOLE.replace(b"4000.5", b"400.5")).problems
    assert problem.startswith("line 7 is drawn, but its rate is not")


@pytest.mark.parametrize(
    "last", [b"openbench,anyfd,1,500,1.0,50", b"openbench,anyfd,1,5,1.0,5.0,li"]
)
def test_last_row_cut_short_is_left_out(last):
    log = logs.parse(last)
    assert not log.rates and "cut short" in log.problems[0]


def test_commands_and_messages_are_no_damaged_rows():
    noise = (
        b"# openbench --cores 1,2,4,8,16,32 --seconds 0.5\n"
        b"[    0.1] Last level dTLB entries: 4KB 0, 2MB 0, 4MB 0, 1GB 0\n"
        b"Runs statbench, openbench, mailbench and mapbench, and prints CSV\n"
    )
    assert logs.parse(row(1) + noise) == logs.parse(row(1))


def test_missing_column_is_named():
    (problem,) = logs.parse(b"kernel,benchmark,mode,ops_per_sec\nabel,a,b,1.5\n").problems
    assert "header without cores" in problem


@pytest.mark.parametrize(
    "text", [b"", HEADER, b"../up,mode,1,1,1,1\n", b"a,b,0,1,1,1\na,b,1,1,1,nan\n"]
)
def test_file_without_results_is_refused(text, tmp_path, capsys):
    (tmp_path / "log").write_bytes(text)
    assert cli.main(["plot", str(tmp_path / "log")]) == cli.FAILURE_STATUS
    assert "no finished row" in capsys.readouterr().err
