#include "fs/procfs/topology.hh"

#include "kernel/arch/firmware/topology.hh"
#include "kernel/mem/pool.hh"

namespace proc {
namespace {

// Whether a core or node belongs to the set that a file of the directory `subject` names.
using Relation = bool (*)(unsigned subject, unsigned member);

bool always(unsigned, unsigned) { return true; }
bool is_on_node(unsigned node, unsigned core) { return processor_of(core).node == node; }
bool is_home_of(unsigned core, unsigned node) { return is_on_node(node, core); }
bool shares_socket(unsigned core, unsigned other) {
  return processor_of(core).socket == processor_of(other).socket;
}
bool shares_core(unsigned core, unsigned other) {
  return shares_socket(core, other) &&
         processor_of(core).core_in_socket == processor_of(other).core_in_socket;
}

unsigned count_cores(Relation related, unsigned subject) {
  unsigned count = 0;
  for (unsigned core = 0; core < core_count(); core++) count += related(subject, core);
  return count;
}

bool has_cores(unsigned, unsigned node) { return count_cores(is_on_node, node) > 0; }
bool has_memory(unsigned, unsigned node) { return pool::pages_of(node).total > 0; }

template <Relation kRelated, unsigned (*kCount)() = core_count>
void print_list(TextSink& text, const Subject& subject) {
  print_ranges(text, kCount(), [&](unsigned member) { return kRelated(subject.index, member); });
  text.append("\n");
}

template <Relation kRelated>
void print_cores(TextSink& text, const Subject& subject) {
  print_mask(text, core_count(), [&](unsigned core) { return kRelated(subject.index, core); });
  text.append("\n");
}

template <u16 Processor::* kField>
void print_field(TextSink& text, const Subject& subject) {
  text.print("%u\n", processor_of(subject.index).*kField);
}

void print_distances(TextSink& text, const Subject& subject) {
  for (unsigned node = 0; node < node_count(); node++)
    text.print("%u%c", node_distance(subject.index, node), node + 1 < node_count() ? ' ' : '\n');
}

void print_node_memory(TextSink& text, const Subject& subject) {
  u64 total = pool::pages_of(subject.index).total;
  u64 free = std::min(free_pages_of(subject.index), total);
  for (auto [label, pages] :
       {std::pair("MemTotal:", total), {"MemFree:", free}, {"MemUsed:", total - free}}) {
    text.print("Node %u %-16s%8lu kB\n", subject.index, label, pages * kPageSize / 1024);
  }
}

void print_node_statistics(TextSink& text, const Subject& subject) {
  pool::Outflow pages = pool::outflow_of(subject.index);
  text.print(
      "numa_hit %lu\nnuma_miss %lu\nnuma_foreign %lu\ninterleave_hit %lu\nlocal_node %lu\n"
      "other_node %lu\n",
      pages.hits, pages.misses, pages.foreign, count_interleaved(subject.index), pages.local,
      pages.remote);
}

void print_way_to_core(TextSink& text, const Subject& core) {
  text.print("../../cpu/cpu%u", core.index);
}
void print_way_to_node(TextSink& text, const Subject& node) {
  text.print("../../node/node%u", node.index);
}

// An entry for each core or node that is related to the directory's subject.
template <unsigned (*kCount)(), Relation kRelated = always>
constexpr Series numbered(Entry entry) {
  return {
      entry,
      [](Batch& batch, const Subject& subject) {
        for (unsigned index = 0; index < kCount(); index++) {
          if (kRelated(subject.index, index)) batch.offer(index);
        }
      },
      [](int index, const Subject& subject) -> std::optional<SubjectId> {
        if (static_cast<unsigned>(index) >= kCount() || !kRelated(subject.index, index))
          return std::nullopt;
        return SubjectId().numbered(index);
      },
  };
}

constexpr std::array kPlace = {
    file<print_field<&Processor::socket>>("physical_package_id"),
    file<print_field<&Processor::core_in_socket>>("core_id"),
    file<print_cores<shares_core>>("thread_siblings"),
    file<print_list<shares_core>>("thread_siblings_list"),
    file<print_cores<shares_core>>("core_cpus"),
    file<print_list<shares_core>>("core_cpus_list"),
    file<print_cores<shares_socket>>("core_siblings"),
    file<print_list<shares_socket>>("core_siblings_list"),
    file<print_cores<shares_socket>>("package_cpus"),
    file<print_list<shares_socket>>("package_cpus_list"),
};
constexpr std::array kCore = {number<1>("online"), directory("topology", kPlace),
                              directory("cache", {}, &kEachCache)};
constexpr Series kNodeOfCore = numbered<node_count, is_home_of>(link<print_way_to_node>("node"));

constexpr std::array kNode = {
    file<print_cores<is_on_node>>("cpumap"), file<print_list<is_on_node>>("cpulist"),
    file<print_distances>("distance"),       file<print_node_memory>("meminfo"),
    file<print_node_statistics>("numastat"),
};
constexpr Series kCoresOfNode = numbered<core_count, is_on_node>(link<print_way_to_core>("cpu"));

}  // namespace

void print_place(TextSink& text, unsigned core) {
  const Processor& processor = processor_of(core);
  unsigned siblings = count_cores(shares_socket, core);
  text.print(
      "physical id\t: %u\nsiblings\t: %u\ncore id\t\t: %u\ncpu cores\t: %u\napicid\t\t: %u\n"
      "initial apicid\t: %u\n",
      processor.socket, siblings, processor.core_in_socket,
      siblings / std::max(count_cores(shares_core, core), 1U), processor.apic_id,
      processor.initial_apic_id);
}

constinit const std::array<Entry, 6> kCoreSummary = {
    file<print_list<always>>("online"),
    file<print_list<always>>("present"),
    file<print_list<always>>("possible"),
    fixed("offline", "\n"),
    fixed("isolated", "\n"),
    number<kMaxCores - 1>("kernel_max"),
};
constinit const std::array<Entry, 5> kNodeSummary = {
    file<print_list<always, node_count>>("online"),
    file<print_list<always, node_count>>("possible"),
    file<print_list<has_cores, node_count>>("has_cpu"),
    file<print_list<has_memory, node_count>>("has_memory"),
    file<print_list<has_memory, node_count>>("has_normal_memory"),
};
constinit const Series kEachCore = numbered<core_count>(directory("cpu", kCore, &kNodeOfCore));
constinit const Series kEachNode = numbered<node_count>(directory("node", kNode, &kCoresOfNode));

}  // namespace proc
