"""The cost model, on traces small enough to work out on paper, and on real ones."""

import struct

import pytest

from abel.base.errors import AbelError
from abel.scale import predict, report
from abel.scale.machines import OPTERON, XEON
from abel.scale.plan import WORKLOADS, Workload
from abel.scale.replay import replay, throughput_per_core

LOAD, STORE, ATOMIC, WORK, PAUSE, HALT, TURN, OPERATION = range(8)
LINE, OTHER_LINE = 7, 8


@pytest.fixture
def cycles(tmp_path):
    """Replays events (core, instructions before it, kind, line) as one operation on each core."""

    def run(*events, model=XEON, repeat=False):
        cores = sorted({event[0] for event in events})
        whole = [
            *((core, 0, TURN, 0) for core in cores),
            *events,
            *((core, 0, OPERATION, 0) for core in cores),
        ]
        trace = tmp_path / "trace"
        trace.write_bytes(b"".join(struct.pack("<IHBB", e[3], e[1], e[0], e[2]) for e in whole))
        replayed = replay(trace, model, cores[-1] + 1, repeat)
        return [replayed[core][-1] for core in cores]

    return run


def test_lines_that_are_only_read_cost_nothing(cycles):
    assert cycles((0, 10, LOAD, LINE), (79, 20, LOAD, LINE)) == [10, 20]


@pytest.mark.parametrize(
    ("model", "core", "kind", "latency"),
    [
        *((XEON, 9, LOAD, 109), (XEON, 10, LOAD, 289), (XEON, 20, LOAD, 400)),
        *((XEON, 40, STORE, 320), (XEON, 50, ATOMIC, 430)),
        *((OPTERON, 5, LOAD, 81), (OPTERON, 6, LOAD, 161)),
        *((OPTERON, 12, STORE, 191), (OPTERON, 18, ATOMIC, 296)),
    ],
)
def test_modified_line_costs_the_published_latency_once(cycles, model, core, kind, latency):
    events = (0, 1, STORE, LINE), (core, 2, kind, LINE), (core, 3, kind, LINE)
    assert cycles(*events, model=model) == [1, 2 + latency + 3]


def test_store_to_a_shared_line_waits_for_the_farthest_holder(cycles):
    assert cycles((1, 1, LOAD, LINE), (20, 1, LOAD, LINE), (0, 5, STORE, LINE)) == [5 + 428, 1, 1]


def test_transfers_of_one_line_are_serial(cycles):
    assert cycles(*((core, 1, STORE, LINE) for core in range(4))) == [1, 116, 231, 346]


def test_transfers_of_different_lines_overlap(cycles):
    events = [(core, 1, STORE, (LINE, OTHER_LINE)[core % 2]) for core in range(4)]
    assert cycles(*events) == [1, 1, 116, 116]


@pytest.mark.parametrize("turns", [1, 1000])
def test_spinning_lasts_until_the_awaited_write_however_long_it_was_traced(cycles, turns):
    spin = [(1, 3, LOAD, LINE), (1, 2, PAUSE, 0)] * turns
    released = 500 + 116
    assert cycles(*spin, (0, 500, STORE, LINE), (1, 3, LOAD, LINE)) == [released, released + 109]


def test_halted_core_waits_for_its_waker(cycles):
    assert cycles((1, 1, HALT, 0), (0, 500, STORE, LINE), (1, 3, LOAD, LINE)) == [500, 609]


def test_other_order_in_the_trace_is_not_kept(cycles):
    assert cycles((0, 500, STORE, LINE), (1, 3, LOAD, LINE)) == [500 + 116, 3]


def test_repeating_keeps_up_the_contention(cycles):
    events = (0, 50, STORE, LINE), *[(1, 1000, LOAD, LINE)] * 3
    assert cycles(*events)[1] == 3000 + 109
    assert cycles(*events, repeat=True)[1] >= 3000 + 3 * 109


def test_a_slow_start_lowers_only_the_figure_for_the_whole_trace(tmp_path):
    events = [(0, TURN), (16_000, WORK), *[(1000, OPERATION)] * 16]
    trace = tmp_path / "trace"
    trace.write_bytes(b"".join(struct.pack("<IHBB", 0, work, 0, kind) for work, kind in events))
    throughput = throughput_per_core(trace, XEON, 1, Workload("", "", independent=False))
    assert throughput == pytest.approx((XEON.hertz / 1000, XEON.hertz / 2000))


def test_file_that_is_no_trace_is_refused(tmp_path):
    (tmp_path / "text").write_text("not a trace at all")
    with pytest.raises(AbelError, match="is not a trace"):
        replay(tmp_path / "text", XEON, 1, repeat=False)


@pytest.mark.abel
@pytest.mark.exhaustive
def test_real_traces_show_any_descriptor_scaling_and_the_lowest_collapsing(tmp_path):
    workloads = [workload for workload in WORKLOADS if workload.benchmark == "openbench"]
    predictions = predict.predict(["abel"], workloads, [1, 10, 80])
    rates = {
        (each.workload.mode, each.cores): each.throughput.steady
        for each in predictions
        if each.model == XEON
    }
    assert rates["anyfd", 80] >= 0.95 * rates["anyfd", 10]
    assert rates["lowest", 80] < rates["lowest", 10] / 8 < rates["lowest", 1] / 16

    report.publish(predictions, tmp_path)
    assert len((tmp_path / "results.csv").read_text().splitlines()) == 1 + len(predictions)
    assert "modelled" in (tmp_path / "openbench-xeon-modelled.svg").read_text()
