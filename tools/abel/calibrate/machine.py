"""Which probes describe a host, and the model that their results make. No workload has a say."""

from abel.calibrate.native import Run, Samples, figures, probe
from abel.calibrate.topology import Topology
from abel.scale.machines import Cache, Costs, Latencies, Model

PAGE_COUNTS = (512, 1024, 2048, 4096, 8192)  # the last is more than any TLB holds
BEYOND = 4  # times a cache's size, for data that mostly misses it
MOST_BYTES = 1 << 30


class Probes:
    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        one, sizes = topology.cpus[:1], topology.cache_sizes
        memory = min(BEYOND * sizes[-1], MOST_BYTES)
        fitting = [
            min(size // 2, BEYOND * inner)
            for size, inner in zip(sizes, [sizes[0], *sizes], strict=False)
        ]
        self._count = probe(one, "instructions")
        self._core = probe(one, "core")
        self._stream = probe(one, "stream", memory)
        self._wakes = probe(topology.pairs[0], "wakes")
        self._caches = [probe(one, "loads", size) for size in fitting]
        self._pages = {count: probe(one, "pages", count) for count in PAGE_COUNTS}
        self._transfers = [probe(pair, "transfers") for pair in topology.pairs]
        self._memory = [probe(cpus, "loads", memory) for cpus in (one, *topology.pairs[1:])]

    @property
    def runs(self) -> list[Run]:
        several = [*self._caches, *self._pages.values(), *self._transfers, *self._memory]
        return list(dict.fromkeys([self._core, self._stream, self._wakes, *several]))

    def model(self, name: str, samples: Samples) -> Model:
        hertz = 1 / samples.median(self._core, "cycle")

        def cycles(run: Run, figure: str) -> float:
            # A difference of two times can come out at nothing, or below.
            return max(round(samples.median(run, figure) * hertz, 1), 1)

        transfers = {
            kind: [cycles(run, kind) for run in self._transfers]
            for kind in figures(samples.outputs[self._transfers[0]][0])
        }
        instructions = figures(self._count.output())["ordinary_work"]
        tlb_miss = cycles(self._pages[PAGE_COUNTS[-1]], "translation")
        held = [n for n, run in self._pages.items() if cycles(run, "translation") <= tlb_miss / 2]
        return Model(
            name=name,
            hertz=round(hertz, -6),
            cores_per_die=len(self._topology.dies[0]),
            distances=self._topology.distances,
            latencies=Latencies(**transfers, memory=[cycles(run, "load") for run in self._memory]),
            caches=tuple(
                Cache(size, cycles(run, "load"))
                for size, run in zip(self._topology.cache_sizes, self._caches, strict=True)
            ),
            costs=Costs(
                instruction=round(cycles(self._core, "ordinary_work") / instructions, 3),
                atomic=cycles(self._core, "atomic"),
                system_call=cycles(self._core, "system_call"),
                streamed_line=cycles(self._stream, "streamed_line"),
                futex_wake=cycles(self._wakes, "futex_wake"),
                wake_up=cycles(self._wakes, "wake_up"),
                tlb_miss=tlb_miss,
            ),
            tlb_entries=max(held, default=PAGE_COUNTS[0]),
        )
