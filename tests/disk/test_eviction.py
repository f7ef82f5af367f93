"""Inodes come into memory when they are wanted, and leave it when it is short."""

import pytest

from abel import qemu
from abel.guest.disks import Disk

from .disk_tools import REMOUNT, debugfs

pytestmark = pytest.mark.abel

# The last few inodes to have been loaded are spared, so this loads some others.
EVICT = """evict() { stat /mnt/others/* >/dev/null; echo 3 >/proc/sys/vm/drop_caches; }
  mkdir -p others; (cd others; seq 100 | xargs touch); evict
"""


def test_what_is_in_use_stays_itself(make_image, on_disk):
    script = f"""{EVICT}
      mkdir -p a/b/c covered; echo one >a/b/first; ln a/b/first second; ln second third
      mount -t tmpfs none covered; touch covered/inside
      exec 3<a/b/first 4<second; cd a/b/c; evict; evict
      mv /mnt/a /mnt/z; mv ../first ../1; mv /mnt/second /mnt/2; evict
      pwd -P; readlink /proc/$$/fd/3; readlink /proc/$$/fd/4; ls /mnt/covered
      echo two >>/mnt/third; cat <&3; rm ../1 /mnt/2; exec 3<&- 4<&-; evict; evict
      cd /mnt; umount covered; stat -c %h third; cat third"""
    assert on_disk(make_image(4), script, sanitized=True).split() == [
        *("/mnt/z/b/c", "/mnt/z/b/1", "/mnt/2", "inside"),
        *("one", "two", "1", "one", "two"),
    ]


def test_changes_outlast_their_inodes_and_memory_comes_back(make_image, on_disk):
    script = f"""{EVICT}
      free() {{ awk '/MemFree/ {{ print $2 }}' /proc/meminfo; }}
      show() {{ find tree -exec stat -c '%n %i %f %h %u %y %z' {{}} + | sort
        xattr show tree/1/1; }}
      mkdir tree; evict; free
      for n in 1 2 3; do mkdir tree/$n; (cd tree/$n; seq 600 | xargs touch); done
      cp -al tree/3 tree/links; chmod 600 tree/1/1*; chown 7 tree/2; xattr set tree/1/1 user.a b
      show | md5sum; free; evict; free; show | md5sum
      rm -r tree/3; evict; stat -c %h tree/links/9"""
    before, first, filled, after, second, links = on_disk(make_image(16), script).splitlines()
    assert int(before) - int(after) < (int(before) - int(filled)) / 4
    assert first == second
    assert links == "1"


def test_a_damaged_inode_harms_no_other(make_image, on_disk):
    image = make_image(4)
    on_disk(image, "echo good >a; echo bad >b; echo good >c")
    debugfs(image, "sif b mode 0")
    machine = qemu.Machine(disks=[Disk(image)])
    result = qemu.run(machine, ["sh", "-c", "cd /mnt; echo *; cat a b c; mv c d && ls d"]).check()
    assert result.stdout == b"a b c lost+found\ngood\ngood\nd\n"
    assert "is damaged" in result.console


def test_a_directory_has_its_size(make_image, on_disk):
    image = make_image(4, "-b", 1024)
    script = f"""mkdir a; stat -c %s a; (cd a; seq 1000 1299 | xargs touch); sync; stat -c %s a
      {REMOUNT} stat -c %s a"""
    assert on_disk(image, script).split() == ["1024", "4096", "4096"]
    assert on_disk(image, "(cd a; seq 100 | xargs touch); sync; stat -c %s a") == "5120\n"


@pytest.mark.exhaustive
def test_more_inodes_than_fit_in_memory(make_image, on_disk):
    """They would take over twice the machine's memory, and the largest directory more than all."""
    script = f"""mkdir large; (cd large; seq 40000 | xargs touch) &
      for n in $(seq 30); do mkdir $n; (cd $n; seq 1000 | xargs touch); done; wait $!
      find . -type f -size 0 | wc -l; seq 50000 | sort | wc -l
      {REMOUNT} mount -o remount,ro /mnt; find . -type f -size 0 | wc -l
      mount -o remount,rw /mnt; rm -r large 1*; find . -type f | wc -l"""
    output = on_disk(make_image(200, "-N", 80_000), script, memory_mib=64, timeout=1800)
    assert output.split() == ["70000", "50000", "70000", "19000"]
