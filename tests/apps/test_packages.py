"""How packages are laid over the guest's root."""

import stat

import pytest

from abel.base import cpio
from abel.base.errors import AbelError
from abel.debian import alternatives, packages

PROGRAM = cpio.file(b"program", 0o4755)
ROOT = {
    **dict.fromkeys(["/bin", "/tmp", "/usr"], stat.S_IFDIR),
    **dict.fromkeys(["/sbin", "/usr/bin", "/usr/sbin", "/bin/env", "/bin/ar"], stat.S_IFLNK),
}


def test_program_is_found_in_each_directory_that_debian_merges():
    entries = packages.over_root({"/usr/sbin/exim": PROGRAM, "/sbin/ip": PROGRAM}, ROOT)
    assert entries["/usr/sbin/exim"] == entries["/bin/ip"] == PROGRAM
    assert entries["/bin/exim"] == entries["/usr/bin/exim"] == cpio.symlink("/usr/sbin/exim")
    assert entries["/usr/sbin/ip"] == cpio.symlink("/bin/ip")


def test_link_from_sbin_to_bin_does_not_replace_the_program():
    entries = packages.over_root({"/bin/ip": PROGRAM, "/sbin/ip": cpio.symlink("/bin/ip")}, ROOT)
    assert entries["/bin/ip"] == PROGRAM


def test_package_comes_before_busybox_which_fills_the_gaps():
    entries = packages.over_root({"/usr/bin/ar": PROGRAM}, ROOT)
    assert entries["/bin/ar"] == entries["/usr/sbin/ar"] == cpio.symlink("/usr/bin/ar")
    assert entries["/usr/bin/env"] == cpio.symlink("/bin/env")


def test_directories_of_the_root_stay_as_they_are():
    shipped = {"/tmp": cpio.directory(), "/bin": cpio.symlink("usr/bin"), "/sbin": cpio.directory()}
    assert not shipped.keys() & packages.over_root(shipped, ROOT).keys()


def test_alternative_of_highest_priority_wins_if_it_is_shipped():
    scripts = [
        """if [ "$1" = configure ]; then
            update-alternatives --quiet --install /bin/cc cc /bin/gcc 20 \\
                --slave /bin/c89 c89 "/bin/c89-gcc" --slave /man/cc cc.1 /man/gcc; fi
            update-alternatives --install /bin/$name $name /bin/gcc 20
            update-alternatives --install /bin/ld ld /bin/gcc $priority
            update-alternatives --remove cc /bin/gcc || echo "it's gone
            # update-alternatives --install /bin/cc cc /bin/tcc 99""",
        "update-alternatives --install /bin/cc cc /bin/tcc 9;",
        "update-alternatives --install /bin/cc cc /bin/clang 30",
    ]
    shipped = {"/bin/gcc", "/bin/c89-gcc", "/bin/tcc"}
    assert alternatives.links(scripts, shipped) == {
        "/bin/cc": "/bin/gcc",
        "/bin/c89": "/bin/c89-gcc",
    }
    assert alternatives.links(scripts, {"/bin/tcc"}) == {"/bin/cc": "/bin/tcc"}


@pytest.mark.parametrize("name", ["", "../up", "--purge", "a b", "lib*"])
def test_bad_name_is_refused(name):
    with pytest.raises(AbelError, match="not the name of a Debian package"):
        packages.files_for([name])


def test_unknown_package_is_named():
    with pytest.raises(AbelError, match="abel-no-such-package"):
        packages.files_for(["abel-no-such-package"])
