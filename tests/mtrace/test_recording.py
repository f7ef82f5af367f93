"""Recording and replay together, on real threads whose times theory gives."""

import pytest

from abel import qemu
from abel.base.errors import AbelError
from abel.mtrace.images import images_in
from abel.mtrace.naming import Namer
from abel.mtrace.program import kernel_program
from abel.scale import predict
from abel.scale.machines import XEON
from abel.scale.plan import WORKLOADS

CORES = 4
KERNEL_CYCLES_PER_INSTRUCTION = 5
ROUND = 40 * 10_000  # cycles, if each of waiting.c's rounds took one unit of work

# The least time, in units of work for each round, and how much more is allowed.
THEORY = {
    "apart": (1, 1.05),
    "count": (1, 1.1),
    "spin": (CORES, 1.05),
    "ticket": (CORES, 1.05),
    "token": (CORES, 1.05),
    "mutex": (CORES, 1.9),  # a release that wakes costs two thirds of a unit
    "barrier": (4, 1.05),
    "relay": (10 * CORES, 1.15),
}


@pytest.fixture(
    scope="module",
    params=[
        pytest.param("abel", marks=pytest.mark.abel),
        pytest.param("linux", marks=[pytest.mark.linux, pytest.mark.exhaustive]),
    ],
)
def machine(request):
    return qemu.Machine(request.param, CORES, timeout=600)


@pytest.fixture(scope="module")
def replays(machine, waiting):
    command = ["./waiting", str(CORES), *THEORY]
    trace = predict.model_command(machine, command, {"waiting": waiting}, [XEON])
    trace.completed().check()
    return {way: window[0] for way, window in zip(THEORY, trace.windows, strict=True)}


@pytest.mark.parametrize("way", THEORY)
def test_time_is_what_theory_gives(replays, way):
    units, slack = THEORY[way]
    played = replays[way]
    # The kernel's calls, ticks and background work come on top, and miss in the caches.
    in_kernel = played.instructions - ROUND * {"barrier": 7, "relay": 10 * CORES}.get(way, CORES)
    assert played.operations == 40 * CORES
    most = slack * units * ROUND + KERNEL_CYCLES_PER_INSTRUCTION * in_kernel
    assert 0.99 * units * ROUND <= played.seconds * XEON.hertz <= most


@pytest.mark.parametrize(
    ("way", "variable"),
    [("spin", "held"), ("ticket", "served"), ("token", "tokens"), ("mutex", "lock")],
)
def test_lock_is_named_with_the_function_that_takes_it(machine, waiting, replays, way, variable):
    played = replays[way]
    worst = played.causes[0]
    images = images_in({"waiting": waiting})
    namer = Namer(machine.kernel, kernel_program(machine), worst.uses, images)
    access = namer.access(worst.uses[0], played.bases)
    assert (worst.kind, access.function) == ("lock", way)
    assert access.data.startswith(variable)


@pytest.mark.abel
def test_trace_that_outgrows_its_limit_is_refused(waiting, monkeypatch):
    monkeypatch.setattr(predict, "LARGEST_TRACE", 1024)
    machine = qemu.Machine("abel", 1)
    with pytest.raises(AbelError, match=r"outgrew .* --duration"):
        predict.model_command(machine, ["./waiting", "1", "apart"], {"waiting": waiting}, [XEON])


@pytest.mark.abel
@pytest.mark.exhaustive
def test_any_descriptor_scales_and_the_lowest_collapses():
    workloads = [workload for workload in WORKLOADS if workload.benchmark == "openbench"]
    predictions = predict.predict(["abel"], workloads, [1, 10, 80], [XEON])
    rates = {(each.workload.mode, each.cores): each.throughput for each in predictions}
    assert rates["anyfd", 80] >= 0.95 * rates["anyfd", 10]
    assert rates["lowest", 80] < rates["lowest", 10] / 8 < rates["lowest", 1] / 16
