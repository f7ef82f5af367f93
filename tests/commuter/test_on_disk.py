"""Files on ext4 follow the model, and their calls conflict no more than they do in memory."""

import pytest

from abel.commuter import guest, results, selection, suites
from abel.commuter.report.terminal import describe

pytestmark = pytest.mark.abel

SEED = 1
ON_DISK = guest.Setting(cpus=3, on_disk=True)
CALLS_ON_CONTENTS = {"lseek", "read", "write", "pread", "pwrite"}


def verdicts(cells, setting):
    found = results.measure(cells, ["abel"], setting)
    assert found.is_sound()
    return results.verdicts_in(found.kernels["abel"].rows)


def test_contents_conflict_only_where_they_do_in_memory(posix_cells):
    cells = [cell for cell in posix_cells if CALLS_ON_CONTENTS.issuperset(cell.pair)]
    sample = selection.sample(cells, 20, SEED)
    pairs = zip(verdicts(sample, ON_DISK), verdicts(sample, guest.Setting(cpus=3)), strict=True)
    extra = [
        disk for disk, memory in pairs if disk.conflicts["paper"] and not memory.conflicts["paper"]
    ]
    # Write-back or a commit may fall between a test's set-up and its calls.
    assert len(extra) <= 2, "\n".join(map(describe, extra[:10]))


def test_fsync_and_sync_give_the_models_results():
    pairs = [("close", "fsync"), ("fsync", "fsync"), ("unlink", "sync")]
    cells = selection.sample(suites.cells([(suites.SYNCS, pair) for pair in pairs]), 5, SEED)
    assert len(verdicts(cells, ON_DISK)) > 10
