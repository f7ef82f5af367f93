"""`abel calibrate` reads any topology and survives noise. No test depends on a time."""

import csv
import os
from itertools import cycle

import pytest

from abel import cli
from abel.base.errors import AbelError
from abel.calibrate import native, topology
from abel.calibrate.workloads import NATIVE_OPERATIONS, WORKLOADS, measured_rates, native_run
from abel.scale import machines

needs_two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one CPU")


@pytest.fixture
def server(tmp_path):
    """Two packages of two dies of two cores. CPU N + 8 is the hyperthread of CPU N."""
    files = {"node/node0/distance": "10 21", "node/node1/distance": "21 10"}
    for cpu in range(16):
        core, folder = cpu % 8, f"cpu/cpu{cpu}"
        files[f"{folder}/topology/physical_package_id"] = core % 2
        files[f"{folder}/topology/thread_siblings_list"] = f"{core},{core + 8}"
        files[f"{folder}/node{core % 2}/link"] = ""
        caches = [
            (1, "Data", 48),
            (1, "Instruction", 32),
            (2, "Unified", 1024),
            (3, "Unified", 8192),
        ]
        for index, (level, kind, size) in enumerate(caches):
            sharers = f"die {core % 2} {core // 4}" if level == 3 else core
            cache = {"level": level, "type": kind, "size": f"{size}K", "shared_cpu_list": sharers}
            files |= {f"{folder}/cache/index{index}/{name}": text for name, text in cache.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    return tmp_path


def test_dies_are_found_among_interleaved_cpus_and_hyperthreads(server):
    host = topology.read(range(16), server)
    assert host.dies == [[0, 2], [4, 6], [1, 3], [5, 7]]
    assert host.distances == [[0, 1, 2, 2], [1, 0, 2, 2], [2, 2, 0, 1], [2, 2, 1, 0]]
    assert host.pairs == [(0, 2), (0, 6), (0, 3)]
    assert host.cache_sizes == [48 << 10, 1 << 20, 8 << 20]


def test_uneven_affinity_keeps_equal_dies(server):
    assert topology.read([0, 2, 4, 1, 3], server).dies == [[0, 2], [1, 3]]
    lone = topology.read([0, 1], server)
    assert (lone.distances, lone.pairs) == ([[0, 1], [1, 0]], [(0, 1), (0, 1)])


def test_two_hyperthreads_are_not_two_cores(server):
    with pytest.raises(AbelError, match="needs two cores"):
        topology.read([0, 8], server)


def test_runs_count_only_while_the_cores_are_as_far_apart_as_usual():
    latencies = cycle([100, 100, 104, 20, 21, 98, 100])
    now = 0

    def output_of(run):
        nonlocal now
        if run.command[1] == "distance":
            now = next(latencies)
        return f"load_modified {now}"

    runs = [native.probe([0, 1], "wakes"), native.probe([0, 1], "loads")]
    samples = native.sample(runs, (0, 1), 3, lambda _: None, output_of)
    for run in runs:
        seen = [native.figures(output)["load_modified"] for output in samples.outputs[run]]
        assert len(seen) >= native.FEWEST_RUNS and min(seen) >= 98
    assert samples.discarded and not samples.unsteady


def test_preempted_rounds_are_left_out():
    outputs = iter(["9 1\n9 2\n1 0\n", "0.002 0\n8 1\n9 1\n0.001 0\n0.004 0\n"])

    def output_of(run):
        return next(outputs) if run.command[0] == "contend" else "load_modified 1"

    run = native_run(WORKLOADS[0], [0, 1])
    samples = native.sample([run], (0, 1), 1, lambda _: None, output_of)
    assert measured_rates(run, samples) == [2 * NATIVE_OPERATIONS / 0.002]


@needs_two_cores
def test_more_cores_than_the_host_has_are_refused(capsys):
    assert cli.main(["calibrate", "--cores", str(min(os.cpu_count() + 1, 255))]) == 125
    assert "this host offers" in capsys.readouterr().err


@needs_two_cores
@pytest.mark.parametrize(
    "modelling",
    [False, pytest.param(True, marks=[pytest.mark.abel, pytest.mark.exhaustive])],
    ids=["measured", "modelled"],
)
def test_calibration_writes_a_machine_and_curves(tmp_path, capsys, modelling):
    words = ["--cores", "2", "--passes", "1", "--output", str(tmp_path)]
    assert cli.main(["calibrate", *words, *["--measure-only"] * (not modelling)]) == 0
    assert ("median error" in capsys.readouterr().out) == modelling
    assert machines.load(str(tmp_path / "machine.json")).cores >= 2
    rows = list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))
    points = {(each.name, cores) for each in WORKLOADS for cores in "12"}
    assert {(row["benchmark"], row["cores"]) for row in rows if float(row["ops_per_sec"])} == points
    modelled = [row for row in rows if row["modelled_ops_per_sec_per_core"]]
    assert len(modelled) == len(points) * modelling
    if modelling:
        assert cli.main(["plot", "--output", str(tmp_path), str(tmp_path / "results.csv")]) == 0
        assert "Pale curves are modelled" in (tmp_path / "queue.svg").read_text()
