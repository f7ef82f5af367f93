// /sys/devices/system/cpu/cpuN/cache.
#include "kernel/arch/cpu/caches.hh"

#include "fs/procfs/topology.hh"
#include "kernel/arch/firmware/topology.hh"

namespace proc {
namespace {

using cpu::Cache, cpu::kMostCaches;

// A subject's index tells both the core and which of its caches.
Cache cache_of(const Subject& subject) { return *cpu::cache_at(subject.index % kMostCaches); }

// It is the same for the cores that share the cache.
unsigned id_on(unsigned core, const Cache& cache) {
  const Processor& processor = processor_of(core);
  return cache.sharing_bits == Cache::kWholeSocket
             ? processor.socket
             : processor.initial_apic_id >> cache.sharing_bits;
}

void print_id(TextSink& text, const Subject& subject) {
  text.print("%u\n", id_on(subject.index / kMostCaches, cache_of(subject)));
}

template <bool kAsList>
void print_sharers(TextSink& text, const Subject& subject) {
  Cache cache = cache_of(subject);
  auto shares = [&cache, id = id_on(subject.index / kMostCaches, cache)](unsigned core) {
    return id_on(core, cache) == id;
  };
  kAsList ? print_ranges(text, core_count(), shares) : print_mask(text, core_count(), shares);
  text.append("\n");
}

template <unsigned Cache::* kField>
void print_field(TextSink& text, const Subject& subject) {
  text.print("%u\n", cache_of(subject).*kField);
}

void print_size(TextSink& text, const Subject& subject) {
  text.print("%luK\n", cache_of(subject).bytes() / 1024);
}

void print_type(TextSink& text, const Subject& subject) {
  constexpr std::array kNames = {"Data", "Instruction", "Unified"};
  text.print("%s\n", kNames[std::to_underlying(cache_of(subject).type) - 1]);
}

constexpr std::array kCache = {
    file<print_id>("id"),
    file<print_type>("type"),
    file<print_field<&Cache::level>>("level"),
    file<print_size>("size"),
    file<print_field<&Cache::line_size>>("coherency_line_size"),
    file<print_field<&Cache::partitions>>("physical_line_partition"),
    file<print_field<&Cache::ways>>("ways_of_associativity"),
    file<print_field<&Cache::sets>>("number_of_sets"),
    file<print_sharers<false>>("shared_cpu_map"),
    file<print_sharers<true>>("shared_cpu_list"),
};

}  // namespace

constinit const Series kEachCache = {
    directory("index", kCache),
    [](Batch& batch, const Subject&) {
      for (unsigned index = 0; cpu::cache_at(index); index++) batch.offer(index);
    },
    [](int index, const Subject& core) -> std::optional<SubjectId> {
      if (!cpu::cache_at(index)) return std::nullopt;
      return SubjectId().numbered(core.index * kMostCaches + index);
    },
};

}  // namespace proc
