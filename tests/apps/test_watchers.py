"""Debian's programs that watch files, or set their flags."""

import pytest

from abel import qemu
from abel.debian import packages

pytestmark = pytest.mark.abel

INOTIFYWAIT = """
mkdir -p w/old; cd w; mkfifo ../log
inotifywait -mr -e create,close_write,move,delete --format '%e %w%f' . >../log 2>&1 &
exec 3<../log
show() { read -r line <&3; echo "$line"; }
until [ "$(show)" = 'Watches established.' ]; do :; done
echo text >old/a; show; show
mv old/a b; show; show
rm b; show
rmdir old; show
kill $!
"""

FS_WATCH = """
const fs = require('fs');
fs.mkdirSync('w');
const steps = [
  () => fs.closeSync(fs.openSync('w/a', 'w')),
  () => fs.appendFileSync('w/a', 'text'),
  () => fs.unlinkSync('w/a'),
  () => watcher.close(),
];
const watcher = fs.watch('w', (kind, name) => { console.log(kind, name); steps.shift()(); });
steps.shift()();
"""

TAIL = """
echo one >log; mkfifo out
/usr/bin/tail -F log >out 2>&1 &
exec 3<out
await() { until read -r line <&3 && echo "$line" && [ "$line" = "$1" ]; do :; done; }
await one
echo two >>log; await two
mv log log.1; echo three >log; await three
ls -l /proc/$!/fd
kill $!
"""

CHATTR = """
echo one >a; /usr/bin/chattr +a a; /usr/bin/lsattr -l a
echo two >>a; (echo lost >a) 2>&1; /usr/bin/chattr -a +i a; rm -f a 2>&1
/usr/bin/chattr -i a; cat a; rm a
"""


def output_of(package, *command):
    machine = qemu.Machine(memory_mib=1024, timeout=300)
    return qemu.run(machine, command, packages.files_for([package])).check().stdout.decode()


def test_inotifywait_follows_a_tree():
    assert output_of("inotify-tools", "sh", "-c", INOTIFYWAIT).splitlines() == [
        "CREATE ./old/a",
        "CLOSE_WRITE,CLOSE ./old/a",
        "MOVED_FROM ./old/a",
        "MOVED_TO ./b",
        "DELETE ./b",
        "DELETE,ISDIR ./old",
    ]


@pytest.mark.exhaustive
def test_node_watches_a_directory():
    assert output_of("nodejs", "node", "-e", FS_WATCH) == "rename a\nchange a\nrename a\n"


def test_tail_follows_a_log_that_is_rotated():
    output = output_of("coreutils", "sh", "-c", TAIL)
    assert "three" in output and "anon_inode:inotify" in output


def test_chattr_protects_a_file():
    output = output_of("e2fsprogs", "sh", "-c", CHATTR)
    assert "Append_Only" in output and output.count("not permitted") == 2
    assert output.endswith("one\ntwo\n")
