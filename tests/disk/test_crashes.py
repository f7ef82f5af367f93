"""Power cuts, by way of the crash tester."""

import random
from itertools import islice

import pytest

from abel import cli, qemu
from abel.crash import promises, tester, workloads
from abel.crash.promises import Found
from abel.crash.tester import Setting

pytestmark = pytest.mark.abel


def sample(count):
    dice = random.Random(1)
    scripts = workloads.scripts(500, dice)
    dice.shuffle(scripts)
    return list(islice(filter(None, map(workloads.modelled, scripts)), count))


def crashes_of(chosen, setting, folder):
    machine = qemu.Machine(cpus=2, sanitized=True)
    return tester.crashes(machine, chosen, setting, folder, random.Random(1))


def test_no_crash_breaks_the_disk_or_a_promise(tmp_path):
    chosen = sample(9)
    crashes = crashes_of(chosen, Setting(at_once=3, most_subsets=5), tmp_path)
    faults = [tester.fault_in(crash, chosen, tmp_path) for crash in crashes]
    assert len(faults) > 80
    assert set(faults) == {None}


def test_a_missing_flush_is_caught(tmp_path):
    chosen = sample(2)
    crashes = crashes_of(chosen, Setting(mount_options="plant_missing_flush"), tmp_path)
    assert any(tester.fault_in(crash, chosen, tmp_path) for crash in crashes)


def test_a_broken_promise_is_caught():
    workload = workloads.modelled(["seq 7000 7600 >>a", "sync a", "mv -T a c"])

    def found_after(step):
        return {
            name: Found(each.mode, step.contents.get(each.file, b""))
            for name, each in step.tree.items()
        }

    before, appended, renamed = (found_after(workload[at]) for at in (0, 1, 3))
    assert promises.breach(workload, 0, before) is None
    assert promises.breach(workload, 2, renamed) is None
    assert "not as promised" in promises.breach(workload, 2, before)
    assert "of no step" in promises.breach(workload, 2, appended | renamed)
    stale = Found(before["a"].mode, before["a"].data + b"secret")
    assert "not as promised" in promises.breach(workload, 0, before | {"a": stale})


@pytest.mark.linux
@pytest.mark.parametrize("count", [1, pytest.param(25, marks=pytest.mark.exhaustive)])
def test_both_kernels_recover_the_same_tree(count, tmp_path, on_disk):
    crashes = crashes_of(sample(6), Setting(at_once=2, most_subsets=3), tmp_path)
    script = (
        "find . -exec stat -c '%N %f %h %Y' {} + | sort; find . -type f -exec md5sum {} + | sort"
    )
    image = tmp_path / "crashed"
    for crash in random.Random(1).sample([crash for crash in crashes if crash.finished], count):
        trees = []
        for kernel in qemu.KERNELS:
            image.write_bytes(crash.image)
            trees.append(on_disk(image, script, kernel=kernel))
        assert trees[0] == trees[1]
        assert f"./{min(crash.finished)} " in trees[0]


@pytest.mark.exhaustive
def test_every_workload():
    assert cli.main(["crash"]) == 0
