#include "kernel/arch/firmware/topology.hh"

#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/firmware/acpi.hh"

std::array<Processor, kMaxCores> started_processors;

namespace {

std::array<Processor, kMaxCores> processors;
unsigned processor_count, excess_count;

// The firmware's number for each node.
std::array<u32, kMaxNodes> domains;
unsigned domain_count;

struct NodeMemory {
  PhysicalRange range;
  unsigned node;
};
std::array<NodeMemory, 4 * kMaxNodes> node_memory;
unsigned node_memory_count;

constexpr u32 kEnabled = 1;

Processor* find_processor(u32 apic_id) {
  std::span listed(processors.data(), processor_count);
  auto found = std::ranges::find(listed, apic_id, &Processor::apic_id);
  return found == listed.end() ? nullptr : &*found;
}

// An APIC ID is a socket, a core and a thread, in fields whose widths CPUID gives.
struct IdLayout {
  unsigned thread_bits = 0, socket_shift = 0;
};

unsigned bits_to_number(unsigned count) { return std::bit_width(std::max(count, 1U) - 1); }

IdLayout id_layout() {
  constexpr u32 kCachesLeaf = 4, kTopologyLeaf = 0xb, kAmdSizesLeaf = 0x8000'0008,
                kAmdTopologyLeaf = 0x8000'001e;
  constexpr cpu::Feature kHasSiblings{1, &cpu::Leaf::edx, 28},
      kHasAmdTopology{0x8000'0001, &cpu::Leaf::ecx, 22};
  if (cpu::identify(kTopologyLeaf).ebx != 0) {
    return {cpu::identify(kTopologyLeaf, 0).eax & 31, cpu::identify(kTopologyLeaf, 1).eax & 31};
  }
  if (u32 sizes = cpu::identify(kAmdSizesLeaf).ecx & 0xf0ff;
      sizes && !cpu::identify(kCachesLeaf).eax) {
    u32 threads =
        cpu::has(kHasAmdTopology) ? (cpu::identify(kAmdTopologyLeaf).ebx >> 8 & 0xff) + 1 : 1;
    return {bits_to_number(threads), sizes >> 12 ?: bits_to_number(sizes + 1)};
  }
  unsigned socket_bits =
      cpu::has(kHasSiblings) ? bits_to_number(cpu::identify(1).ebx >> 16 & 0xff) : 0;
  unsigned core_bits = bits_to_number((cpu::identify(kCachesLeaf).eax >> 26) + 1);
  return {socket_bits - std::min(core_bits, socket_bits), socket_bits};
}

void add_processor(u32 apic_id) {
  if (find_processor(apic_id)) return;
  if (processor_count == kMaxCores) {
    excess_count++;
    return;
  }
  processors[processor_count++] = {apic_id};
}

// An ID of all ones marks an empty place, and would address every processor.
void read_processors() {
  acpi::find_table("APIC").for_each_entry(acpi::kMadtEntries, [](u8 type, acpi::Record entry) {
    if (type == acpi::kLocalApic && entry.at<u32>(4) & kEnabled && entry.at<u8>(3) != UINT8_MAX)
      add_processor(entry.at<u8>(3));
    if (type == acpi::kLocalX2Apic && entry.at<u32>(8) & kEnabled && entry.at<u32>(4) != UINT32_MAX)
      add_processor(entry.at<u32>(4));
  });
}

// Domains past the limit join the last node.
unsigned node_for(u32 domain) {
  unsigned node =
      std::ranges::find(domains.begin(), domains.begin() + domain_count, domain) - domains.begin();
  if (node == kMaxNodes) return node - 1;
  if (node == domain_count) domains[domain_count++] = domain;
  return node;
}

void read_nodes() {
  constexpr size_t kRevision = 8, kSratEntries = 48;
  constexpr u8 kApicAffinity = 0, kMemoryAffinity = 1, kX2ApicAffinity = 2;
  auto place = [](u32 apic_id, u32 domain) {
    if (Processor* processor = find_processor(apic_id)) processor->node = node_for(domain);
  };
  acpi::Record table = acpi::find_table("SRAT");
  // Before the table's second revision a domain was one byte, and what lay beside it meant nothing.
  u32 domain_bits = table.at<u8>(kRevision) < 2 ? 0xff : ~0U;
  table.for_each_entry(kSratEntries, [&](u8 type, acpi::Record entry) {
    if (type == kApicAffinity && entry.at<u32>(4) & kEnabled) {
      place(entry.at<u8>(3), entry.at<u8>(2) | (entry.at<u32>(8) & domain_bits & ~0xffU));
    } else if (type == kX2ApicAffinity && entry.at<u32>(12) & kEnabled) {
      place(entry.at<u32>(8), entry.at<u32>(4));
    } else if (type == kMemoryAffinity && entry.at<u32>(28) & kEnabled && entry.at<u64>(16) > 0 &&
               node_memory_count < node_memory.size()) {
      u64 start = entry.at<u64>(8);
      node_memory[node_memory_count++] = {{start, start + entry.at<u64>(16)},
                                          node_for(entry.at<u32>(2) & domain_bits)};
    }
  });
  if (domain_count == 0) node_for(0);
}

}  // namespace

void read_topology(u32 boot_apic_id) {
  add_processor(boot_apic_id);
  read_processors();
  read_nodes();
  started_processors[0] = processors[0];
  locate_this_core(started_processors[0]);
}

void locate_this_core(Processor& processor) {
  auto [thread_bits, socket_shift] = id_layout();
  u32 id = processor.initial_apic_id = cpu::initial_apic_id();
  processor.socket = id >> socket_shift;
  processor.core_in_socket = (id & ((1U << socket_shift) - 1)) >> thread_bits;
}

std::span<const Processor> listed_processors() { return {processors.data(), processor_count}; }

unsigned excess_processors() { return excess_count; }

unsigned node_count() { return domain_count; }

unsigned node_distance(unsigned from, unsigned to) {
  constexpr unsigned kLocal = 10, kRemote = 20;
  if (from == to) return kLocal;
  acpi::Record table = acpi::find_table("SLIT");
  u64 side = table.at<u64>(acpi::kHeaderSize);
  if (std::max(domains[from], domains[to]) >= side) return kRemote;
  return table.at<u8>(acpi::kHeaderSize + 8 + domains[from] * side + domains[to]);
}

NodeExtent node_at(u64 address) {
  u64 next_start = UINT64_MAX;
  for (const auto& [range, node] : std::span(node_memory.data(), node_memory_count)) {
    if (address >= range.start && address < range.end) return {node, range.end};
    if (range.start > address) next_start = std::min(next_start, range.start);
  }
  return {0, next_start};
}
