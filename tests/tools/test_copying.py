"""What goes into the guest."""

import os
import subprocess
from pathlib import Path

import pytest

from abel.base import cpio
from abel.base.errors import AbelError
from abel.guest import copies, job, libraries

pytestmark = pytest.mark.usefixtures("small_build")


def archive_with(*paths, size_limit=1 << 24):
    return job.initramfs_with(["true"], copies.files_for([*map(Path, paths)]), size_limit)


def test_another_cpio_unpacks_what_we_pack(tmp_path):
    tree = tmp_path / "tree"
    (tree / "empty").mkdir(parents=True)
    for size in range(5):  # every padding of name and data
        (tree / ("é" + "x" * size)).write_bytes(b"y" * size)
    (tree / "link").symlink_to("éx")
    (tree / "éx").chmod(0o751)
    (guest := tmp_path / "guest").mkdir()
    subprocess.run(["busybox", "cpio", "-i"], input=archive_with(tree), cwd=guest, check=True)
    subprocess.run(["diff", "-r", "--no-dereference", tree, guest / "root/tree"], check=True)
    assert (guest / "root/tree/éx").stat().st_mode & 0o777 == 0o751
    assert (guest / "etc/job").read_bytes() == b"true\0"


def test_copy_is_also_found_under_its_name_as_typed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    Path("in/a").touch()
    Path("b").touch()
    assert copies.files_for([Path("in/a"), tmp_path / "b"]) == {
        "/root/a": Path("in/a"),
        "/root/in/a": cpio.symlink("/root/a"),
        "/root/b": tmp_path / "b",
        str(tmp_path / "b"): cpio.symlink("/root/b"),
    }


@pytest.mark.parametrize("path", ["/bin/sh", "/usr/bin/sh", "/dev/null"])
def test_name_as_typed_displaces_nothing(path):
    files = copies.files_for([Path(path)])
    assert not any(isinstance(source, cpio.Entry) for source in files.values())


def test_copies_that_cannot_work_are_explained(tmp_path):
    with pytest.raises(AbelError, match="missing: No such file"):
        archive_with(tmp_path / "missing")
    with pytest.raises(AbelError, match="same name"):
        archive_with(tmp_path / "a/x", tmp_path / "b/x")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(AbelError, match="not a file"):
        archive_with(tmp_path / "pipe")
    (tmp_path / "large").write_bytes(bytes(100_000))
    with pytest.raises(AbelError, match="--memory"):
        archive_with(tmp_path / "large", size_limit=50_000)


def test_loop_of_links_is_explained_but_may_lie_in_a_tree(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(AbelError, match="loop: Too many levels of symbolic links"):
        archive_with(tmp_path / "loop")
    assert f"/root/{tmp_path.name}/loop" in cpio.listing(archive_with(tmp_path))


def test_tree_may_be_deeper_than_python_recurses(tmp_path):
    subprocess.run(["mkdir", "-p", tmp_path / ("d/" * 1100)], check=True)
    try:
        assert "/root" + "/d" * 1100 in cpio.listing(archive_with(tmp_path / "d"))
    finally:
        subprocess.run(["rm", "-r", tmp_path / "d"], check=True)  # which pytest could not


def compile_program(path, compiler, *options):
    command = [compiler, "-xc", "-", "-o", path, *options]
    subprocess.run(command, input="int main(void) { return 0; }", text=True, check=True)
    return path


def test_programs_in_a_tree_bring_their_libraries(tmp_path):
    compile_program(tmp_path / "glibc", "gcc", "-Wl,--no-as-needed", "-lm")
    compile_program(tmp_path / "musl", "musl-gcc")
    assert cpio.listing(archive_with(tmp_path)).keys() >= {
        *("/lib64/ld-linux-x86-64.so.2", "/lib/libc.so.6", "/lib/libm.so.6"),
        "/lib/libgcc_s.so.1",
        "/lib/ld-musl-x86_64.so.1",
    }


@pytest.mark.parametrize("name", ["plugin.so", "libplugin.so.1.2"])
def test_library_brings_its_own_even_if_no_program_names_it(tmp_path, capsys, name):
    linked = "-shared", "-Wl,--no-as-needed"
    compile_program(tmp_path / "libsibling.so", "gcc", *linked)
    library = compile_program(tmp_path / name, "gcc", *linked, "-L", tmp_path, "-lsibling", "-lm")
    library.chmod(0o644)
    compile_program(tmp_path / "of-musl.so", "musl-gcc", *linked)
    listing = cpio.listing(archive_with(tmp_path))
    assert listing.keys() >= {"/lib/libm.so.6", "/lib/ld-musl-x86_64.so.1"}
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("compiler", "rest"), [("gcc", "/lib/libc.so.6"), ("musl-gcc", "/lib/ld-musl-x86_64.so.1")]
)
def test_missing_library_is_named_and_the_rest_still_come(tmp_path, capsys, compiler, rest):
    library = compile_program(tmp_path / "libgone.so", compiler, "-shared")
    options = "-Wl,--no-as-needed", "-L", tmp_path, "-lgone"
    program = compile_program(tmp_path / "program", compiler, *options)
    library.unlink()
    assert rest in libraries.needed_by([program])
    assert capsys.readouterr().err.endswith("program: this machine has no libgone.so\n")


def test_static_and_damaged_programs_need_nothing(tmp_path):
    program = compile_program(tmp_path / "program", "musl-gcc", "-static")
    assert libraries.needed_by([program]) == {}
    for size in (0, 4, 40, 100):
        program.write_bytes(Path("/usr/bin/make").read_bytes()[:size])
        assert libraries.needed_by([program]) == {}


def test_loader_from_outside_the_system_is_not_run(tmp_path, capsys):
    loader = tmp_path / "loader"
    loader.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    loader.chmod(0o755)
    program = compile_program(tmp_path / "program", "gcc", f"-Wl,--dynamic-linker={loader}")
    assert libraries.needed_by([program]) == {}
    assert not (tmp_path / "ran").exists()
    assert "not one of this system's" in capsys.readouterr().err
