"""The replay, on traces small enough to work out on paper."""

import struct
from dataclasses import replace
from typing import NamedTuple

import pytest

from abel.base.errors import AbelError
from abel.scale import replay
from abel.scale.machines import OPTERON, XEON, Cache

LOAD, STORE, ATOMIC, SWAP, WORK, AWAIT, WAKE, FOLLOW = range(8)
SYSCALL, INTERRUPT, TICK, FLUSH_PAGE, FLUSH_TLB, START, OPERATION = range(8, 15)
SPIN, TICKET, MUTEX, RELEASE = range(1, 5)
KERNEL = 0xFFFF_8000_0000_0000  # whose addresses never miss in the TLB
LINE, OTHER_LINE = KERNEL + 0x1000, KERNEL + 0x9000
USER_LINE = 0x5000
COSTS = XEON.costs


class Event(NamedTuple):
    """As in tools/mtrace/event.h."""

    instructions: int
    kind: int = WORK
    address: int = 0
    lock: int = 0
    site: int = 0
    in_tick: bool = False
    routine: bool = False
    position: int | None = None

    def __bytes__(self):
        address = self.address % 2**48
        line = address // 64 % 2**32 if self.position is None else self.position
        flags = self.kind | 3 << 4 | self.lock << 6 | self.in_tick << 9 | self.routine << 10
        return struct.pack("<QII", address | self.instructions << 48, line, self.site | flags << 21)


def after(kind, core, position):
    return Event(0, kind, core, position=position)


def section(length, role, address=LINE):
    release = ATOMIC if role == MUTEX else STORE
    return [Event(0, ATOMIC, address, role, site=1), Event(length, release, address, RELEASE)]


@pytest.fixture
def play(tmp_path_factory):
    """Replays each core's events. A second of the result is a cycle."""

    def run(streams, model=XEON, kernel="abel", independent=False, tick_period=1e12):
        streams = streams if isinstance(streams, dict) else dict(enumerate(streams))
        traces = tmp_path_factory.mktemp("traces")
        for core, events in streams.items():
            (traces / str(core)).write_bytes(b"".join(map(bytes, events)))
        report = {"name": "", "marked": True, "finished": True, "clipped": False}
        report |= {"sites": [[site, 0] for site in range(9)], "labels": [], "bases": []}
        hertz = tick_period * replay.TICKS_PER_SECOND
        model = replace(model, hertz=hertz)
        output = replay.play(traces, kernel, model, max(streams) + 1, independent)
        played = replay.interpret(output, report, model)
        return replace(
            played,
            each_core=[
                each._replace(seconds=round(each.seconds * hertz)) for each in played.each_core
            ],
            spent={name: round(time * hertz) for name, time in played.spent.items()},
            causes=[replace(each, seconds=round(each.seconds * hertz)) for each in played.causes],
        )

    return run


def ends(played):
    return [core.seconds for core in played.each_core if core.seconds]


def test_lines_that_are_only_read_cost_nothing(play):
    played = play({0: [Event(10, LOAD, LINE)], 254: [Event(20, LOAD, LINE)]})
    assert ends(played) == [10, 20]
    assert [cause.kind for cause in played.causes] == ["serial"]


@pytest.mark.parametrize(
    ("model", "core", "kind", "latency"),
    [
        *((XEON, 9, LOAD, 109), (XEON, 10, LOAD, 289), (XEON, 20, LOAD, 400)),
        *((XEON, 40, STORE, 320), (XEON, 50, ATOMIC, 430), (XEON, 250, LOAD, 400)),
        *((OPTERON, 5, LOAD, 81), (OPTERON, 6, LOAD, 161)),
        *((OPTERON, 12, STORE, 191), (OPTERON, 18, ATOMIC, 296)),
    ],
)
def test_modified_line_costs_the_published_latency_once(play, model, core, kind, latency):
    streams = {0: [Event(1, STORE, LINE)], core: [Event(2, kind, LINE), Event(3, LOAD, LINE)]}
    assert ends(play(streams, model)) == [1, 2 + latency + 3]


def test_store_to_a_shared_line_waits_for_the_farthest_holder(play):
    streams = {0: [Event(5, STORE, LINE)], 1: [Event(1, LOAD, LINE)], 20: [Event(1, LOAD, LINE)]}
    assert ends(play(streams)) == [5 + 428, 1, 1]


def test_transfers_of_one_line_are_serial(play):
    assert ends(play([[Event(1 + core, STORE, LINE)] for core in range(4)])) == [1, 117, 232, 347]


def test_transfers_of_different_lines_overlap(play):
    streams = [[Event(1 + core // 2, STORE, (LINE, OTHER_LINE)[core % 2])] for core in range(4)]
    assert ends(play(streams)) == [1, 1, 117, 117]


def test_readers_copy_a_shared_line_together(play):
    streams = [[Event(1, STORE, LINE)], *[[Event(2, LOAD, LINE)]] * 3]
    assert ends(play(streams)) == [1, 111, 111 + 44, 111 + 44]


def test_holder_keeps_a_line_until_the_request_arrives(play):
    other = [Event(10, STORE, LINE)]
    assert ends(play([[Event(1, STORE, LINE), Event(60, STORE, LINE)], other])) == [61, 125]
    assert ends(play([[Event(1, STORE, LINE), Event(70, STORE, LINE)], other])) == [240, 125]


SMALL = replace(XEON, caches=(Cache(1 << 10, 5), Cache(4 << 10, 11), Cache(16 << 10, 44)))


def cycles_per_access(play, addresses, model):
    """In a loop, once it is warm."""
    lap = [Event(0, LOAD, address) for address in addresses]
    return (play([lap * 3], model).seconds - play([lap * 2], model).seconds) / len(lap)


@pytest.mark.parametrize(("lines", "latency"), [(16, 0), (64, 11), (256, 44), (1024, 355)])
def test_pointer_chasing_pays_for_the_level_that_holds_it(play, lines, latency):
    scattered = [KERNEL + 64 * 5 * line for line in range(lines)]
    assert cycles_per_access(play, scattered, SMALL) == latency


def test_sequential_reads_are_prefetched(play):
    addresses = [KERNEL + 64 * line for line in range(4096)]
    assert cycles_per_access(play, addresses, SMALL) == pytest.approx(COSTS.streamed_line, rel=0.01)


def test_evicted_line_comes_from_its_home_and_not_from_its_writer(play):
    flood = [Event(0, LOAD, OTHER_LINE + 64 * 5 * line) for line in range(512)]
    reader = [after(AWAIT, 0, 513), Event(0, LOAD, LINE)]
    first, second = ends(play({0: [Event(1, STORE, LINE), *flood], 20: reader}, SMALL))
    assert second - first == 601


def test_tlb_misses_after_a_flush(play):
    load = Event(0, LOAD, USER_LINE)
    assert play([[load, load]]).seconds == COSTS.tlb_miss
    assert play([[load, Event(0, FLUSH_TLB), load]]).seconds == 2 * COSTS.tlb_miss + COSTS.tlb_flush


@pytest.mark.parametrize(
    ("kind", "cost"),
    [
        *((SYSCALL, COSTS.system_call), (INTERRUPT, COSTS.interrupt)),
        *((ATOMIC, COSTS.atomic), (FLUSH_PAGE, COSTS.tlb_flush)),
    ],
)
def test_fixed_costs(play, kind, cost):
    assert play([[Event(7, kind, LINE)]]).seconds == 7 + cost


@pytest.mark.parametrize(("kind", "delay"), [(AWAIT, 0), (FOLLOW, 0), (WAKE, COSTS.interrupt)])
def test_core_waits_for_the_position_that_it_depends_on(play, kind, delay):
    played = play([[Event(500), Event(9000)], [Event(1), after(kind, 0, 1), Event(3)]])
    assert ends(played) == [9500, 500 + delay + 3]


def test_serial_tenth_obeys_amdahl_and_is_blamed(play):
    cores, serial, parallel = 9, 10_000, 90_000
    streams = [[after(AWAIT, 0, 1), Event(parallel // cores, site=2)] for _ in range(cores)]
    streams[0][0] = Event(serial, site=5)
    streams[0].insert(0, Event(1))
    for stream in streams[1:]:
        stream[0] = after(AWAIT, 0, 2)
    played = play(streams)
    assert played.seconds == 1 + serial + parallel // cores
    (cause,) = played.causes
    assert (cause.kind, cause.uses[0].pc) == ("serial", 5)
    assert cause.seconds == pytest.approx((cores - 1) * serial, rel=0.001)
    assert sum(played.spent.values()) == cores * played.seconds


@pytest.mark.parametrize(
    ("role", "address", "hand_over"),
    [(SPIN, LINE, 300), (TICKET, USER_LINE, 300), (SPIN, USER_LINE, 1500)],
)
def test_sections_of_one_lock_are_serial(play, role, address, hand_over):
    cores, rounds, length = 8, 20, 10_000
    played = play([[*section(length, role, address), Event(500)] * rounds] * cores)
    assert length <= played.seconds / (cores * rounds) <= length + hand_over
    worst = played.causes[0]
    assert (worst.kind, worst.uses[0].address, worst.uses[0].pc) == ("lock", address, 1)


def test_lock_saturates_where_the_operational_law_says(play):
    def speed_up(cores):
        stream = [*section(5000, SPIN), Event(15_000)] * 100
        return cores * play([stream]).seconds / play([stream] * cores).seconds

    assert speed_up(2) == pytest.approx(2, rel=0.03)
    assert speed_up(10) == pytest.approx(4, rel=0.06)


def test_different_locks_do_not_exclude_each_other(play):
    assert ends(play([section(900, SPIN, LINE), section(900, SPIN, OTHER_LINE)])) == [920, 920]


@pytest.mark.parametrize(
    ("kernel", "address", "sleeps"),
    [("abel", LINE, True), ("linux", LINE, False), ("linux", USER_LINE, True)],
)
def test_waiter_for_a_mutex_sleeps_unless_linux_spins(play, kernel, address, sleeps):
    waiter = [Event(100), *section(0, MUTEX, address)]
    first, second = ends(play([section(50_000, MUTEX, address), waiter], kernel=kernel))
    assert first == pytest.approx(50_000 + sleeps * COSTS.futex_wake, abs=300)
    assert second == pytest.approx(50_000 + sleeps * COSTS.wake_up, abs=600)


def test_lock_taken_out_of_order_does_not_deadlock(play):
    take, release = section(10, SPIN)
    played = play([[Event(1000), take, release], [take, after(AWAIT, 0, 3), release]])
    assert played.broken_locks == 1
    assert played.seconds < 2000


@pytest.mark.parametrize(("offset", "retries"), [(0, 1), (8, 0)])
def test_swap_is_retried_if_its_word_has_changed(play, offset, retries):
    swapper = [Event(1, LOAD, LINE), Event(200, SWAP, LINE)]
    played = play([swapper, [Event(10, STORE, LINE + offset)]])
    assert ends(played)[0] == 201 + 120 + retries * (200 + COSTS.atomic)


@pytest.mark.parametrize(("offset", "is_false"), [(0, False), (8, True)])
def test_false_sharing_is_told_from_true(play, offset, is_false):
    streams = [[Event(300, STORE, LINE + core * offset)] * 200 for core in range(2)]
    worst = play(streams).causes[0]
    assert (worst.kind, worst.false_sharing) == ("line", is_false)


def test_only_due_ticks_are_whole_but_all_deferred_work_is_done(play):
    routine = {"in_tick": True, "routine": True}
    tick = [Event(0, TICK, **routine), Event(100, **routine), Event(7, in_tick=True)]
    played = play([[Event(10_000), *tick] * 100], tick_period=100_000)
    assert played.spent["ticks"] == 10 * (COSTS.interrupt + 100) + 100 * 7


def test_independent_cores_keep_up_the_contention(play):
    writer = [Event(0, START), Event(500, STORE, LINE), Event(0, OPERATION)]
    reader = [Event(0, START), *[Event(1000, LOAD, LINE)] * 3, Event(0, OPERATION)]
    assert ends(play([writer, reader]))[1] == 3000 + 109
    assert ends(play([writer, reader], independent=True))[1] >= 3000 + 3 * 109


def test_file_that_is_no_trace_is_refused(play):
    with pytest.raises(AbelError, match="is not a trace"):
        play([[b"not a trace"]])
    with pytest.raises(AbelError, match="is damaged"):
        play([[b"\xff" * 15 + b"\x01"]])
