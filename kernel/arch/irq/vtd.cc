// All units share one table, which has an entry for every vector and trigger from the start. It
// never changes, so their caches need invalidating only once. Section numbers are those of Intel's
// Virtualization Technology for Directed I/O, revision 4.
#include "kernel/arch/irq/vtd.hh"

#include "kernel/arch/cpu/image.hh"
#include "kernel/arch/cpu/trap.hh"
#include "kernel/arch/firmware/acpi.hh"
#include "kernel/arch/firmware/topology.hh"
#include "kernel/arch/mmu/direct_map.hh"

namespace vtd {
namespace {

// An entry of the table, or a request in the invalidation queue.
struct Descriptor {
  u64 low, high;
};
constexpr unsigned kVectors = 256, kTableOrder = 10;
// From here on there is an entry for each listed processor, with kQueueVector.
constexpr unsigned kFirstOfQueues = 2 * kVectors;
static_assert(kFirstOfQueues + kMaxCores <= 1 << kTableOrder);
alignas(kPageSize) std::array<Descriptor, 1 << kTableOrder> table;
alignas(kPageSize) std::array<Descriptor, kPageSize / sizeof(Descriptor)> queue;
bool is_enabled, has_failed;

constexpr u32 kNmiDelivery = 4;

// The clocks are not calibrated yet. Each try reads a device, so this is a second or so.
bool eventually(auto done) {
  for (unsigned tries = 0; tries < 1'000'000; tries++, relax()) {
    if (done()) return true;
  }
  return false;
}

class Unit {
 public:
  explicit Unit(u64 base) : base_(base) {}

  bool serves_x2apic() const {
    constexpr u64 kNeeded = 0x1a;  // the queue, remapping, and 32-bit destinations
    return at<u32>(kStatus) != ~0U && (at<u64>(kExtendedCapabilities) & kNeeded) == kNeeded;
  }

  bool reset() const {
    constexpr u32 kProtecting = 1;
    if (at<u32>(kStatus) == ~0U) return false;
    if (at<u32>(kProtectedMemory) & kProtecting) at<u32>(kProtectedMemory) = 0;
    return turn(kTranslation, false) && turn(kRemapping, false) && turn(kQueue, false);
  }

  bool enable() const {
    constexpr u64 kWideDestinations = 1 << 11;
    at<u64>(kTableAddress) = image_physical(&table) | kWideDestinations | (kTableOrder - 1);
    at<u64>(kQueueTail) = 0;
    at<u64>(kQueueAddress) = image_physical(&queue);
    return turn(kQueue, true) && turn(kTablePointer, true) && invalidate() &&
           turn(kRemapping, true);
  }

 private:
  enum Register : u8 {
    kExtendedCapabilities = 0x10,
    kCommand = 0x18,
    kStatus = 0x1c,
    kProtectedMemory = 0x64,
    kQueueTail = 0x88,
    kQueueAddress = 0x90,
    kTableAddress = 0xb8,
  };
  static constexpr u32 kTranslation = 1U << 31, kQueue = 1 << 26, kRemapping = 1 << 25,
                       kTablePointer = 1 << 24;

  template <class T>
  volatile T& at(Register offset) const {
    return *at_physical<volatile T>(base_ + offset);
  }

  // A command changes one setting, and repeats the others (11.4.4.1).
  bool turn(u32 setting, bool on) const {
    constexpr u32 kLasting = 0x96ff'ffff;
    u32 now = at<u32>(kStatus) & kLasting, wanted = on ? now | setting : now & ~setting;
    if (wanted == now) return true;
    at<u32>(kCommand) = wanted;
    return eventually([&] { return (at<u32>(kStatus) & setting) == (wanted & setting); });
  }

  bool invalidate() const {
    constexpr u64 kAllInterruptEntries = 4, kWaitThenStore = 0x25;
    static std::atomic<u32> finished;
    finished = 0;
    queue[0] = {kAllInterruptEntries, 0};
    queue[1] = {kWaitThenStore | u64{1} << 32, image_physical(&finished)};
    asm volatile("wbinvd" : : : "memory");  // a unit need not look in the processors' caches
    at<u64>(kQueueTail) = 2 * sizeof(Descriptor);
    return eventually([&] { return at<u32>(kStatus) & kQueue && finished != 0; });
  }

  u64 base_;
};

enum Flag : u8 { kCanRemap = 1, kAvoidX2Apic = 2 };
u8 flags() { return acpi::find_table("DMAR").at<u8>(37); }

// Whether there are units, and `act` succeeds for each.
bool for_all_units(bool (Unit::*act)() const) {
  constexpr size_t kEntries = 48;
  constexpr u16 kUnit = 0;
  unsigned units = 0, successes = 0;
  acpi::find_table("DMAR").for_each_entry<u16>(kEntries, [&](u16 type, acpi::Record entry) {
    u64 base = entry.at<u64>(8);
    if (type != kUnit) return;
    units++;
    successes += base && direct_map::add(base, kPageSize, direct_map::Kind::kRegisters) &&
                 (Unit(base).*act)();
  });
  return units > 0 && successes == units;
}

unsigned index_of(u8 vector, Trigger trigger) {
  return vector + (trigger == Trigger::kLevel ? kVectors : 0);
}

void fill_table() {
  constexpr u64 kPresent = 1, kLevelTriggered = 1 << 4;
  u64 to_boot_core = kPresent | u64{processor_of(0).apic_id} << 32;
  table[index_of(kNmiVector, Trigger::kEdge)].low = to_boot_core | kNmiDelivery << 5;
  for (u64 vector = kFirstDeviceVector; vector < kTimerVector; vector++) {
    table[index_of(vector, Trigger::kEdge)].low = to_boot_core | vector << 16;
    table[index_of(vector, Trigger::kLevel)].low = to_boot_core | vector << 16 | kLevelTriggered;
  }
  for (unsigned index = kFirstOfQueues; const Processor& processor : listed_processors())
    table[index++].low = kPresent | u64{processor.apic_id} << 32 | kQueueVector << 16;
}

constexpr u32 kMessageBase = 0xfee0'0000, kRemappable = 1 << 4;

}  // namespace

void reset() { for_all_units(&Unit::reset); }

bool firmware_prefers_xapic() { return flags() & kAvoidX2Apic; }

bool enable() {
  if (!(flags() & kCanRemap) || !for_all_units(&Unit::serves_x2apic)) return false;
  fill_table();
  is_enabled = for_all_units(&Unit::enable);
  has_failed = !is_enabled;
  if (has_failed) reset();
  return is_enabled;
}

bool enabled() { return is_enabled; }
bool failed() { return has_failed; }

Message message_for(u8 vector, Trigger trigger) {
  constexpr u32 kLevelTriggered = 1 << 15;
  u32 data = trigger == Trigger::kLevel ? kLevelTriggered : 0;
  if (is_enabled) {
    return {kMessageBase | kRemappable | index_of(vector, trigger) << 5,
            data | (vector == kNmiVector ? 0 : vector)};
  }
  return {kMessageBase | (processor_of(0).apic_id & 0xff) << 12,
          data | (vector == kNmiVector ? kNmiDelivery << 8 : vector)};
}

std::optional<Message> queue_message_for(unsigned core) {
  constexpr u32 kBroadcast = 0xff;
  u32 id = processor_of(core).apic_id;
  if (is_enabled) {
    std::span all = listed_processors();
    u32 index = kFirstOfQueues + (std::ranges::find(all, id, &Processor::apic_id) - all.begin());
    return Message{kMessageBase | kRemappable | index << 5, kQueueVector};
  }
  if (id >= kBroadcast) return {};
  return Message{kMessageBase | id << 12, kQueueVector};
}

}  // namespace vtd
