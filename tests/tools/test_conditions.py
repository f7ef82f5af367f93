"""`abel plot` warns of sweeps that were not taken under the same conditions."""

import pytest

from abel import cli

ROWS = "benchmark,mode,cores,ops_per_sec\r\nopenbench,anyfd,1,500.0\r\n# end\r\n"
OLD = "# kernel: Abel 6.12.0-abel\r\n# machine: Xeon  E7, 80 CPUs, 8 sockets, 251.9 GiB\r\n"
ABEL = (
    f"{OLD}# clock: tsc (calibrated by the HPET)\r\n"
    "# frequency: 2400 MHz on one core and 2390 MHz on all\r\n"
)
LINUX = (
    "# kernel: Linux 6.12.9-amd64\n# machine: Xeon E7, 80 CPUs, 8 sockets, 250.1 GiB\n"
    "# clock: tsc\n# frequency: 2410 MHz on one core and 2400 MHz on all\n"
)


@pytest.fixture
def warnings(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("abel.bench.overlay.draw", lambda *_: [])

    def plot(first, second):
        paths = [tmp_path / "a.log", tmp_path / "b.log"]
        for path, remarks in zip(paths, (first, second), strict=True):
            path.write_text(remarks + ROWS)
        assert cli.main(["plot", "--output", str(tmp_path), *map(str, paths)]) == 0
        lines = capsys.readouterr().err.splitlines()
        return [line.removeprefix("abel: the sweeps differ in the ") for line in lines]

    return plot


@pytest.mark.parametrize("first", [ABEL, OLD, ""])
def test_like_conditions_pass_in_silence(warnings, first):
    assert warnings(first, LINUX) == []


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ("80 CPUs", "160 CPUs", "number of CPUs: 80 in a.log, 160 in b.log"),
        ("E7", "E5", "processor: Xeon E7 in a.log, Xeon E5 in b.log"),
        ("tsc", "hpet", "clock source: tsc in a.log, hpet in b.log"),
        ("2410", "2800", "frequency of one core: 2400 MHz in a.log, 2800 MHz in b.log"),
        ("2400", "1200", "frequency of all cores: 2390 MHz in a.log, 1200 MHz in b.log"),
    ],
)
def test_each_difference_is_named(warnings, old, new, warning):
    assert warnings(ABEL, LINUX.replace(old, new)) == [warning]


def test_two_releases_of_one_kernel(warnings):
    assert warnings(LINUX, LINUX.replace("-amd64", "-cloud-amd64")) == [
        "release of Linux: 6.12.9-amd64 in a.log, 6.12.9-cloud-amd64 in b.log"
    ]
