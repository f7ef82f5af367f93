// Whatever the firmware's tables hold, the topology read from them is within the kernel's limits.
// Each table is a block of the heap, so a read past its stated length is caught.
#include <sys/wait.h>
#include <unistd.h>

#include "kernel/arch/cpu/cpu.hh"
#include "kernel/arch/firmware/acpi.hh"
#include "kernel/arch/firmware/topology.hh"
#include "kernel/arch/mmu/direct_map.hh"
#include "tests/host/parsers/inputs.hh"

cpu::Leaf cpu::identify(u32, u32) { return {}; }
bool direct_map::add(u64, u64, Kind) { return true; }

namespace {

Bytes table(std::string_view signature, const Bytes& body) {
  Bytes bytes(signature.begin(), signature.end());
  append(bytes, u32(acpi::kHeaderSize + body.size()));
  bytes.resize(acpi::kHeaderSize);
  bytes.insert(bytes.end(), body.begin(), body.end());
  return {bytes.begin(), bytes.end()};
}

void add_entry(Bytes& body, u8 type, std::initializer_list<u32> words, u16 first = 0) {
  append(body, std::array<u8, 2>{type, u8(4 + 4 * words.size())});
  append(body, first);
  for (u32 word : words) append(body, word);
}

void read_machine(u32 processors, u32 nodes, bool damage) {
  Bytes listed(8), placed(12), distances;
  append(distances, u64{nodes});
  distances.resize(8 + nodes * nodes, 21);
  for (u32 id = 0; id < processors; id++) {
    if (one_in(2)) {
      add_entry(listed, acpi::kLocalApic, {1}, id << 8);
      add_entry(placed, 0, {1, 0, 0}, id << 8 | id % nodes);
    } else {
      add_entry(listed, acpi::kLocalX2Apic, {id, 1, 0});
      add_entry(placed, 2, {id % nodes, id, 1, 0, 0});
    }
  }
  for (u32 node = 0; node < nodes; node++)
    add_entry(placed, 1, {0, 0, node, 0, 1, 0, 1, 0, 0}, node);

  auto perhaps = [&](const Bytes& body) { return damage && one_in(2) ? damaged(body) : body; };
  std::array tables = {table("APIC", perhaps(listed)), table("SRAT", perhaps(placed)),
                       table("SLIT", perhaps(distances))};
  Bytes addresses;
  for (const Bytes& each : tables) append(addresses, each.data());
  Bytes index = table("XSDT", addresses), root(24, 2);
  append(root, index.data());
  root.resize(36);
  const_cast<BootInfo&>(boot_info()) = {.acpi_root = root.data()};

  read_topology(0);
  CHECK(node_count() >= 1 && node_count() <= kMaxNodes && !listed_processors().empty());
  for (const Processor& processor : listed_processors()) CHECK(processor.node < node_count());
  for (unsigned node = 0; node < node_count(); node++) CHECK(node_distance(node, 0) < 256);
  for (u64 address = 0; address < u64{1} << 52;) {
    NodeExtent extent = node_at(address);
    CHECK(extent.node < node_count() && extent.end > address);
    address = extent.end;
  }
  CHECK(damage || (listed_processors().size() == std::min(processors, kMaxCores) &&
                   node_count() == std::min(nodes, kMaxNodes)));
}

}  // namespace

// The kernel reads its tables once, so each machine needs a process.
TEST(damaged_firmware_tables) {
  for (int input = 0; input < 1000; input++) {
    u64 seed = random_below(UINT64_MAX);
    if (fork() == 0) {
      seed_random(seed);
      read_machine(1 + random_below(2 * kMaxCores), 1 + random_below(one_in(8) ? 80 : 4),
                   input % 10);
      _exit(0);
    }
    int status = 0;
    CHECK(wait(&status) > 0 && status == 0);
  }
}
