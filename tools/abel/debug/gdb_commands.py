"""Commands for gdb, which runs this file in its own Python. `help abel` lists them."""

import struct
from collections.abc import Callable, Iterator

import gdb

SAVED_REGISTERS = ["r15", "r14", "r13", "r12", "rbp", "rbx", "rip"]  # as switch_stacks leaves them
RADIX_LEVEL_BITS = 6
PAGE_SHIFT = 12


def variable(name: str, type_name: str = "") -> gdb.Value:
    """A kernel variable. The type tells apart those that files keep under the same name."""
    scope, separator, last = name.rpartition("::")
    hidden = gdb.lookup_static_symbols(f"{scope}{separator}(anonymous namespace)::{last}")
    for symbol in [gdb.lookup_global_symbol(name), *hidden, *gdb.lookup_static_symbols(name)]:
        if symbol and type_name in str(symbol.type):
            return symbol.value()
    raise gdb.GdbError(f"the kernel has no variable called {name}")


def items(array: gdb.Value) -> Iterator[gdb.Value]:
    elements = array["_M_elems"]
    return (elements[index] for index in range(elements.type.strip_typedefs().range()[1] + 1))


def reinterpret(place: gdb.Value, as_type: gdb.Type, offset: int = 0) -> gdb.Value:
    assert place.address is not None
    return gdb.Value((int(place.address) + offset) % 2**64).cast(as_type.pointer()).dereference()


def load(atomic: gdb.Value) -> gdb.Value:
    return reinterpret(atomic, atomic.type.template_argument(0))


def cores() -> range:
    return range(int(variable("running_cores")))


def on_core(per_core: gdb.Value, core: int) -> gdb.Value:
    if core not in cores():
        raise gdb.GdbError(f"there is no core {core}")
    first = per_core["value_"]
    return reinterpret(first, first.type, int(variable("core_offsets")["_M_elems"][core]))


def selected_core() -> int:
    """QEMU's threads are in the firmware's order, as cores are."""
    return gdb.selected_thread().num - 1


def tasks() -> dict[int, gdb.Value]:
    found = {}
    for core in cores():
        table = on_core(variable("tables", "PidTable"), core)
        used = (bucket for bucket in items(table["buckets_"]) if bucket["is_marked"])
        for chain in (chain for bucket in used for chain in items(bucket["chains"])):
            entry = load(chain)
            while entry:
                if task := load(entry["task"]):
                    found[int(task["tid"])] = task
                entry = load(entry["next_"])
    return dict(sorted(found.items()))


def running_on(core: int) -> gdb.Value:
    """A Task, or else the Thread of the kernel's own."""
    thread = on_core(variable("running_thread"), core)
    is_task = thread and "kUser" in str(thread["kind"])
    return thread.cast(gdb.lookup_type("Task").pointer()) if is_task else thread


def task_named(tid: str) -> gdb.Value:
    """With no ID, the task on the selected core."""
    if not tid:
        return running_on(selected_core())
    if (task := tasks().get(int(gdb.parse_and_eval(tid)))) is None:
        raise gdb.GdbError(f"there is no task {tid}")
    return task


def title(task: gdb.Value) -> str:
    if not task or "kIdle" in str(task["kind"]):
        return "idle"
    name = task["name"]["_M_elems"].string()
    return f"{task['tid']} {name}" if "kUser" in str(task["kind"]) else name


def command(action: Callable[[str], None]) -> None:
    class Command(gdb.Command):
        __doc__ = action.__doc__

        def invoke(self, argument: str, from_tty: bool) -> None:
            action(argument.strip())

    Command(f"abel {action.__name__.removeprefix('show_')}", gdb.COMMAND_USER)


class Prefix(gdb.Command):
    """Inspect the Abel kernel. There are also the functions $task and $on_core."""


Prefix("abel", gdb.COMMAND_USER, prefix=True)


@command
def show_tasks(_: str) -> None:
    """List every thread, with its process, its core and what it is doing."""
    print(f"{'PID':>7} {'CORE':>4} {'STATE':8} TID and NAME")
    for task in tasks().values():
        asleep = "kAsleep" in str(load(task["state"]))
        state = "running" if load(task["on_core"]) else "asleep" if asleep else "runnable"
        pid = int(task["owner"]["object_"]["id"]["number_"])
        print(f"{pid:7} {int(load(task['core'])):4} {state:8} {title(task)}")


@command
def show_cores(_: str) -> None:
    """List every core, with its run queue's length, its epoch and its task."""
    print(f"{'CORE':>4} {'QUEUED':>6} {'EPOCH':>9} TASK")
    for core in cores():
        queued = int(load(on_core(variable("run_queues"), core)["length_"]))
        epoch = int(load(on_core(variable("seen", "Epoch"), core)["value"])) or "-"
        print(f"{core:4} {queued:6} {epoch:>9} {title(running_on(core))}")


@command
def show_backtrace(tid: str) -> None:
    """Show the kernel stack of a task, even one that sleeps: abel backtrace [TID]."""
    task = task_named(tid)
    if load(task["on_core"]):
        gdb.execute(f"thread apply {int(load(task['core'])) + 1} -q backtrace")
        return
    saved = int(task["context"]["saved_stack_pointer_"])
    stack = bytes(gdb.selected_inferior().read_memory(saved, 8 * len(SAVED_REGISTERS)))
    words = (word for (word,) in struct.iter_unpack("<Q", stack))
    theirs = dict(zip(SAVED_REGISTERS, words, strict=True), rsp=saved + len(stack))
    ours = {name: int(gdb.newest_frame().read_register(name)) % 2**64 for name in theirs}
    try:
        set_registers(theirs)
        gdb.execute("backtrace")
    finally:
        set_registers(ours)


@command
def show_lwip(shard: str) -> None:
    """Load the symbols of a copy of lwIP, by default the selected core's: abel lwip [SHARD]."""
    start, copies, spacing = (
        int(gdb.parse_and_eval(f"(unsigned long)&lwip_{name}"))
        for name in ("start", "copies", "copy_spacing")
    )
    distance = copies + int(shard or selected_core()) * spacing - start
    kernel = gdb.objfiles()[0].filename
    gdb.execute(f'with confirm off -- add-symbol-file -o {distance:#x} "{kernel}"')


def set_registers(values: dict[str, int]) -> None:
    for name, value in values.items():
        gdb.newest_frame().select()
        gdb.execute(f"set var ${name} = {value:#x}")


@command
def show_radix(tid: str) -> None:
    """Show the radix tree, or the list, of a task's address space: abel radix [TID]."""
    space = task_named(tid)["address_space"]["object_"]
    if not space:
        raise gdb.GdbError("this task has no address space")
    if runs := load(space["pages_"]["list_"]):
        show_runs(runs)
        return
    array = space["pages_"]["radix_"]
    show_slot(array["root_"], 0, int(array["root_shift_"]), array.type.template_argument(0))


def describe(state: gdb.Value) -> str:
    """A PageState, by the masks that its class declares."""

    def field(name: str) -> int:
        mask = int(state[name])
        return (int(state["bits_"]) & mask) // (mask & -mask)

    kind = gdb.Value(field("kKind")).cast(gdb.lookup_type("PageState::Kind"))
    words = [str(kind).rpartition("::k")[2].lower()]
    if field("kKind"):
        rights = field("kProtection")
        words += ["".join(name if rights >> bit & 1 else "-" for bit, name in enumerate("rwx"))]
        origin = int(state["file"]["word_"])
        words += [f"file {origin % 2**64:#x}" if origin < 0 else "anonymous"]
    if frame := field("kFrame"):
        words += [f"{'chunk' if field('kChunk') else 'page'} at {frame << PAGE_SHIFT:#x}"]
    return " ".join(words)


def addresses(first_page: int, end_page: int) -> str:
    return f"{first_page << PAGE_SHIFT:012x}-{end_page << PAGE_SHIFT:012x}"


def show_runs(runs: gdb.Value) -> None:
    run = runs["end_"]["next_"]
    while run != runs["end_"].address:
        pages = addresses(int(run["first_"]), int(run["next_"]["first_"]))
        print(f"  {pages} {describe(run['value'])}")
        run = run["next_"]


def show_slot(slot: gdb.Value, key: int, shift: int, value_type: gdb.Type, depth: int = 0) -> None:
    """A slot that is left out has the value of the one above it."""
    node = load(slot["child"])
    value = reinterpret(slot["words"], value_type)
    if load(slot["written"]):
        pages = addresses(key, key + (1 << shift))
        print(f"{'  ' * depth}{pages} {'locked ' * bool(load(slot['locked']))}{describe(value)}")
    for index, below in enumerate(items(node["slots"]) if node else ()):
        lower = shift - RADIX_LEVEL_BITS
        show_slot(below, key + (index << lower), lower, value_type, depth + 1)


class TaskFunction(gdb.Function):
    """$task([TID]): a task, by default the one on the selected core."""

    def invoke(self, *tid: gdb.Value) -> gdb.Value:
        return task_named(str(int(tid[0])) if tid else "")


class OnCoreFunction(gdb.Function):
    """$on_core(VARIABLE [, CORE]): a core's copy of a PerCore, by default the selected core's."""

    def invoke(self, *arguments: gdb.Value) -> gdb.Value:
        return on_core(arguments[0], int(arguments[1]) if arguments[1:] else selected_core())


TaskFunction("task")
OnCoreFunction("on_core")
