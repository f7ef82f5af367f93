"""No operation may cost over a tenth more instructions than is recorded for it."""

import pytest

from abel.bench.measure import Count
from abel.bench.ops import catalog, hidden, record, runs
from abel.report.progress import showing_progress

# docs/benchmarks.md says by how much, and why.
ABOVE_LINUX = {
    "fault:16M",
    "populate:16M",
    "first-thread",
    "vfork",
    "many-threads:100",
    "many-processes:50",
}


@pytest.mark.abel
def test_no_count_has_risen():
    operations = catalog.select([])
    with showing_progress(len(operations)) as progress:
        counts = runs.count(runs.machine("abel"), operations, progress)
    risen = record.risen(counts, record.read()["abel"])
    assert not risen, "\n".join(["If these are meant, run ./abel ops --quick --record:", *risen])


@pytest.mark.abel
@pytest.mark.exhaustive
def test_no_other_operation_flushes_or_interrupts_more_than_on_linux():
    counts = hidden.count(catalog.BASIC, recount_linux=False)
    above = {name: hidden.above_linux(counts, name) for name in hidden.EVENTS}
    assert {operation for name in above for operation in above[name]} <= ABOVE_LINUX, above


def test_every_operation_is_recorded():
    assert list(record.read()["abel"]) == catalog.select([])
    assert set(hidden.read()) >= set(catalog.BASIC)


def test_only_a_rise_of_over_a_tenth_is_reported():
    recorded = dict.fromkeys(["fell", "crept", "rose"], Count(1000, 0))
    counts = {"fell": Count(500, 0), "crept": Count(1099, 9), "rose": Count(1101, 0)}
    assert record.risen(counts, recorded) == ["rose: 1,101, from 1,000"]
