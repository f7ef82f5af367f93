"""BusyBox's interactive shell, driven through the serial line as a user would drive it."""

import re
from contextlib import ExitStack

import pytest

from abel import qemu

SECONDS_PER_COMMAND = 30
PROMPT = r"(?:Abel|Linux):[^\n:]*# "
ESCAPE_SEQUENCE = re.compile(r"\x1b(\[[0-9;?]*[A-Za-z]|[=>])")
CTRL_C, CTRL_D, CTRL_U, CTRL_W, CTRL_Z = "\x03", "\x04", "\x15", "\x17", "\x1a"
CTRL_BACKSLASH, ESCAPE, ERASE = "\x1c", "\x1b", "\x7f"

# Says when it has the terminal, so that a key does not arrive before then.
SLEEPER = "sh -c 'echo started$((1+1)); exec sleep 1000'"


class Terminal:
    """One machine for many tests. After a failure, the next test gets a fresh one."""

    def __init__(self, kernel):
        self.machine = qemu.Machine(kernel, cpus=2)
        self.exit_stack = ExitStack()
        self.at_prompt = False

    def reset(self):
        if not self.at_prompt:
            self.exit_stack.close()
            self.guest = self.exit_stack.enter_context(qemu.boot(self.machine))
            self.finish()
            self.run("stty columns 400")

    def start(self, line, until=""):
        """Types a command, and waits for its echo and then for a pattern."""
        self.at_prompt = False
        self.guest.allow(SECONDS_PER_COMMAND)
        self.guest.send(line + "\r")
        self.guest.expect("\n")
        self.guest.expect(until)

    def finish(self, keys=""):
        """Types the keys, and returns what appears up to the next prompt."""
        self.guest.send(keys)
        output = self.guest.expect(f"(?s)(.*?){PROMPT}")[1]
        self.at_prompt = True
        return ESCAPE_SEQUENCE.sub("", output).strip()

    def run(self, line):
        self.start(line)
        return self.finish()

    def wait_until(self, condition):
        self.run(f"until {condition}; do usleep 10000; done")


@pytest.fixture(scope="module")
def shared_terminal(kernel):
    terminal = Terminal(kernel)
    with terminal.exit_stack:
        yield terminal


@pytest.fixture
def terminal(shared_terminal):
    shared_terminal.reset()
    return shared_terminal


def test_pipes(terminal):
    assert terminal.run("seq 1 20000 | grep 7 | sort -rn | head -n 1") == "19997"


def test_writer_dies_when_the_reader_leaves(terminal):
    assert terminal.run("(yes; echo $? >status) | head -n 1; cat status") == "y\n141"


@pytest.mark.parametrize(("key", "status"), [(CTRL_C, "130"), (CTRL_BACKSLASH, "131")])
def test_key_ends_the_foreground_job(terminal, key, status):
    # Not SLEEPER, whose shell ignores SIGQUIT until it has run `sleep`.
    terminal.start("""awk 'BEGIN { print "started" 2 } 1'""", until="started2")
    terminal.finish(key)
    assert terminal.run("echo $?") == status


def test_ctrl_c_ends_a_pipeline_that_makes_no_system_calls(terminal):
    terminal.start("sh -c 'echo started$((1+1)); while :; do :; done' | cat", until="started2")
    terminal.finish(CTRL_C)
    assert terminal.run("echo $?") == "130"


def test_ctrl_c_spares_a_background_job(terminal):
    terminal.run("sleep 1000 &")
    terminal.start(SLEEPER, until="started2")
    terminal.finish(CTRL_C)
    assert "143" in terminal.run("kill $!; wait $!; echo $?").split()


def test_ctrl_z_stops_a_job_and_bg_resumes_it(terminal):
    terminal.start(SLEEPER, until="started2")
    assert "Stopped" in terminal.finish(CTRL_Z)
    assert "Stopped" in terminal.run("jobs")
    terminal.run("bg")
    assert "Running" in terminal.run("jobs")
    assert "143" in terminal.run("kill %%; wait %%; echo $?").split()
    assert "sleep 1000" not in terminal.run("jobs")


def test_background_reader_is_stopped_until_it_has_the_terminal(terminal):
    terminal.run("head -n 1 >line &")
    terminal.wait_until("grep -q ') T ' /proc/$!/stat")
    terminal.start("fg", until="head")
    terminal.finish("typed\r")
    assert terminal.run("cat line") == "typed"


def test_line_editing_by_the_kernel(terminal):
    terminal.start("echo started$((1+1)); cat >typed", until="started2")
    terminal.finish(f"wrong{CTRL_U}one twx{ERASE}o extra{CTRL_W}three\rend{CTRL_D}{CTRL_D}")
    assert terminal.run("cat typed") == "one two three\nend"


def test_ps(terminal):
    terminal.run("sleep 777 &")
    terminal.wait_until("grep -q '(sleep) S' /proc/$!/stat")
    child, shell = terminal.run("echo $! $$").split()
    listing = terminal.run("ps -o pid,ppid,user,stat,args")
    terminal.run("kill $!; wait")
    assert re.search(r"^ *1 +0 root +S +/init", listing, re.MULTILINE)
    assert re.search(rf"^ *{child} +{shell} root +S +sleep 777$", listing, re.MULTILINE)


def test_top_ranks_a_busy_process_first(terminal):
    terminal.run("yes >/dev/null &")
    busy = terminal.run("echo $!")
    screen = terminal.run("top -b -n 2 -d 1").rpartition("Mem:")[2]
    terminal.run("kill $!; wait")
    assert re.match(r" \d+K used, \d+K free", screen)
    assert re.search(rf"COMMAND\n *{busy} .*yes", screen)


def test_top_takes_keys(terminal):
    terminal.start("top", until="COMMAND")
    terminal.finish("q")
    assert terminal.run("echo $?") == "0"


def test_vi(terminal):
    terminal.run("printf 'first\\nsecond\\n' >text")
    terminal.start("vi text", until="- text 1/2")
    terminal.guest.send("ddothird")
    terminal.guest.expect("I text")
    terminal.guest.send(ESCAPE)
    terminal.guest.expect("- text")
    terminal.finish(":wq\r")
    assert terminal.run("cat text") == "second\nthird"


def test_tar_keeps_contents_links_modes_owners_and_times(terminal):
    describe = "stat -c '%N %a %h %u %s %Y' tree/deep/numbers tree/hard; readlink tree/soft"
    terminal.run("mkdir -p tree/deep copy; seq 50000 >tree/deep/numbers")
    terminal.run("ln tree/deep/numbers tree/hard; ln -s deep/numbers tree/soft")
    terminal.run(
        "chmod 640 tree/hard; chown user tree/hard; touch -d '2001-02-03 04:05:00' tree/hard"
    )
    assert terminal.run("tar -czf tree.tgz tree && tar -xzf tree.tgz -C copy") == ""
    assert terminal.run("diff -r tree copy/tree; echo $?") == "0"
    assert terminal.run(f"(cd copy; {describe})").splitlines() == [
        "tree/deep/numbers 640 2 1000 288894 981173100",
        "tree/hard 640 2 1000 288894 981173100",
        "deep/numbers",
    ]


def test_exit_powers_off(terminal):
    terminal.start("exit")
    assert terminal.guest.wait() == 0
