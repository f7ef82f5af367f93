"""The modules of Debian's Linux."""

import pytest

from abel import qemu
from abel.base.errors import AbelError
from abel.debian import linux
from abel.guest import modules

pytestmark = pytest.mark.linux


def names(*wanted):
    files = modules.files_for(modules.image_with(wanted), wanted)
    return [path.partition("modules/")[2][4:] for path in sorted(files)]


def test_the_kernel_changes_only_for_a_module_that_it_lacks():
    assert modules.image_with([]) == modules.image_with(["virtio_console"]) == linux.image("cloud")
    assert modules.image_with(["virtio_console", "9p"]) == linux.image("generic")


def test_a_module_follows_those_that_it_needs():
    found = names("9p", "9pnet-virtio", "9p")
    assert found.index("9pnet") < found.index("9p") < found.index("9pnet_virtio")
    assert len(found) == len(set(found))


def test_what_is_built_in_needs_no_file():
    assert names("binfmt_script") == []


def test_an_unknown_module_is_named():
    with pytest.raises(AbelError, match=r"has no nonsense\.ko"):
        names("nonsense")


@pytest.mark.exhaustive
def test_init_loads_them():
    machine = qemu.Machine("linux", linux_modules=["9p", "9pnet_virtio"])
    result = qemu.run(machine, ["cat", "/proc/filesystems", "/proc/modules"])
    assert b"\t9p\n" in result.stdout and b"\n9pnet_virtio " in result.stdout
    assert "linux-modules" not in result.console
