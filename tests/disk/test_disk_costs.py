"""What durable work asks of the disk, and the commands that measure it."""

import csv

import pytest

from abel import cli
from abel.apps import disk
from abel.bench.plan import DURABLE_MAIL
from abel.scale import machines, predict
from abel.scale.plan import WORKLOADS


@pytest.mark.abel
def test_an_fsync_takes_one_flush(tmp_path):
    words = ["disk", "bench", "--quick", "--kernel=abel", "--only=save", f"--output={tmp_path}"]
    assert cli.main(words) == 0
    [row] = csv.DictReader((tmp_path / "results.csv").read_text().splitlines())
    assert 1 <= float(row["flushes"]) < 1.2
    assert 3 <= float(row["writes"]) < 3.5  # the data, the transaction and its commit block
    assert float(row["kernel_instructions"]) > 0 < float(row["microseconds"])


@pytest.mark.abel
def test_small_files_share_requests():
    assert disk.figures("abel", disk.WORKLOADS["small"], True, 0).requests.writes < 0.2


@pytest.mark.abel
def test_many_fsyncs_share_commits_and_lose_no_mail(make_image, on_disk):
    script = "mailbench --mode=durable --cores=8 --operations=6"
    assert "mailbench,durable,8,48," in on_disk(make_image(100), script, cpus=8)


@pytest.mark.abel
@pytest.mark.exhaustive
def test_durable_mail_is_modelled_on_a_disk():
    durable = [each for each in WORKLOADS if (each.benchmark, each.mode) == DURABLE_MAIL]
    [found] = predict.predict(["abel"], durable, [2], machines.MODELS[:1])
    assert found.replay.operations == 160


@pytest.mark.abel
@pytest.mark.linux
@pytest.mark.exhaustive
@pytest.mark.parametrize("name", disk.WORKLOADS)
def test_abel_needs_half_of_linuxs_instructions(name):
    abel, linux = (disk.figures(each, disk.WORKLOADS[name], False, 0) for each in ("abel", "linux"))
    assert abel.kernel_instructions <= linux.kernel_instructions / 2
    # Each kernel also commits every five seconds, however slow the host is.
    assert abel.requests.flushes <= 1.1 * linux.requests.flushes + 0.002
