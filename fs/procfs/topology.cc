#include "fs/procfs/topology.hh"

#include "kernel/arch/firmware/topology.hh"
#include "kernel/mem/pool.hh"

namespace proc {
namespace {

// Whether a core or node belongs to the set that a file of the directory `subject` names.
using Relation = bool (*)(unsigned subject, unsigned member);

bool always(unsigned, unsigned) { return true; }
bool is_on_node(unsigned node, unsigned core) { return processor_of(core).node == node; }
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
  auto [total, free] = pool::pages_of(subject.index);
  for (auto [label, pages] :
       {std::pair("MemTotal:", total), {"MemFree:", free}, {"MemUsed:", total - free}}) {
    text.print("Node %u %-16s%8lu kB\n", subject.index, label, pages * kPageSize / 1024);
  }
}

template <unsigned (*kCount)()>
constexpr Series numbered(std::string_view prefix, std::span<const Entry> children) {
  return {
      directory(prefix, children),
      [](Batch& batch, const Subject&) {
        for (unsigned index = 0; index < kCount(); index++) batch.offer(index);
      },
      [](int index, const Subject&) -> std::optional<SubjectId> {
        if (static_cast<unsigned>(index) >= kCount()) return std::nullopt;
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
constexpr std::array kCore = {number<1>("online"), directory("topology", kPlace)};

constexpr std::array kNode = {
    file<print_cores<is_on_node>>("cpumap"),
    file<print_list<is_on_node>>("cpulist"),
    file<print_distances>("distance"),
    file<print_node_memory>("meminfo"),
};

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
constinit const std::array<Entry, 4> kNodeSummary = {
    file<print_list<always, node_count>>("online"),
    file<print_list<always, node_count>>("possible"),
    file<print_list<has_cores, node_count>>("has_cpu"),
    file<print_list<has_memory, node_count>>("has_memory"),
};
constinit const Series kEachCore = numbered<core_count>("cpu", kCore);
constinit const Series kEachNode = numbered<node_count>("node", kNode);

}  // namespace proc
