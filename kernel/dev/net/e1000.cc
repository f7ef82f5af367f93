// Intel's gigabit cards, on PCI (e1000) and on PCI Express (e1000e). The first kind interrupts on a
// line, and the second by MSI. The 82574 also has MSI-X, and two queues that it chooses between.
#include "kernel/arch/irq/vectors.hh"
#include "kernel/dev/net/e1000_queue.hh"
#include "kernel/dev/net/e1000_reset.hh"
#include "kernel/dev/pci/dma.hh"

namespace {

using namespace e1000;

// Causes of interrupts. With MSI-X, each queue has one of its own instead.
constexpr u32 kRingRunsLow = 1 << 4, kOverrun = 1 << 6, kReceived = 1 << 7;
constexpr u32 kAnyInput = kRingRunsLow | kOverrun | kReceived, kInputOnFirstQueue = 1 << 20;

constexpr unsigned kMostQueues = 2;

class E1000 final : public NetworkCard, public SlabAllocated<E1000> {
 public:
  explicit E1000(Registers registers) : registers_(registers) {}

  static Result<NetworkCard*> start(const pci::Function& function, steering::Plan plan) {
    volatile u32* registers = TRY(function.map<u32>(0, 0, kEndOfRegisters));
    E1000* card = TRY(or_no_memory(new E1000({registers})));
    function.enable();
    TRY(reset(function, registers));
    TRY(card->take_address());
    Result<unsigned> messages = function.count_queue_interrupts();
    card->queues = messages ? std::min({*messages, plan.shards, kMostQueues}) : 1;
    TRY(card->queues > 1 ? card->set_up_two_queues(function, plan)
                         : card->set_up_one_queue(function));
    card->enable();
    return card;
  }

  bool has_link() override { return registers_[kStatus] >> 1 & 1; }
  CardQueue& queue(unsigned number) override { return *queues_[number]; }

 private:
  // A reset has loaded it from the card's own memory.
  Result<> take_address() {
    constexpr u32 kValid = 1U << 31;
    if (!(registers_[kAddressHigh] & kValid)) return Error(EIO);
    u64 bits = u64{registers_[kAddressHigh]} << 32 | registers_[kAddressLow];
    for (u8& byte : address) byte = std::exchange(bits, bits >> 8);
    for (unsigned offset = kMulticastTable; offset < kAddressLow; offset += sizeof(u32))
      registers_[offset] = 0;
    return {};
  }

  Result<> add_queue(Queue::Setting setting) {
    queues_[setting.number] = TRY(allocate_for_device<Queue>());
    TRY(queues_[setting.number]->set_up(registers_, setting));
    registers_[kUnmask] = setting.causes;
    return {};
  }

  Result<> set_up_one_queue(const pci::Function& function) {
    TRY(add_queue({.number = 0, .causes = kAnyInput, .is_extended = false}));
    void (*handler)() = [] { queue_interrupt_hooks.call(); };
    interrupts = function.route_interrupt(handler) ||
                 function.route_line(handler, registers_[kRaiseInterrupt], kReceived);
    if (!interrupts) registers_[kMask] = ~0U;
    registers_[kInterruptCauses] = ~0U;
    return {};
  }

  Result<> set_up_two_queues(const pci::Function& function, steering::Plan plan) {
    constexpr u32 kUsesMsix = 1U << 31, kValidMessage = 8, kBitsForMessage = 4;
    constexpr u32 kExtendedDescriptors = 1 << 15, kQueueSends = 1 << 10;
    registers_.set(kExtendedControl, kUsesMsix);
    registers_.set(kFilterControl, kExtendedDescriptors);
    for (unsigned number = 0; number < queues; number++) {
      unsigned core = TRY(function.route_queue_interrupt(number));
      registers_.set(kMessageOfCause, (kValidMessage | number) << kBitsForMessage * number);
      registers_.set(kArbitration + number * kQueueSpacing, kQueueSends);
      TRY(add_queue({number, kInputOnFirstQueue << number, true}));
      queues_[number]->core = core;
    }
    interrupts = true;
    steer(plan);
    return {};
  }

  // It hashes the ports of TCP alone.
  void steer(steering::Plan plan) {
    constexpr u32 kByHash = 1, kTcpOverIpv4 = 1 << 16, kTcpOverIpv6 = 1 << 18;
    constexpr u32 kReportsHash = 1 << 13, kKeySize = 40, kQueueBit = 7;
    auto fill = [&](Register first, unsigned size, auto byte_at) {
      for (unsigned offset = 0; offset < size; offset += sizeof(u32)) {
        u32 word = 0;
        for (unsigned byte = 0; byte < sizeof word; byte++)
          word |= u32{byte_at(offset + byte)} << 8 * byte;
        registers_[first + offset] = word;
      }
    };
    fill(kHashKey, kKeySize, steering::key_byte);
    fill(kQueueOfSlot, steering::kFewestSlots,
         [&](unsigned slot) { return plan.queue_of(slot, queues) << kQueueBit; });
    registers_.set(kChecksumControl, kReportsHash);
    registers_[kSteering] = kByHash | kTcpOverIpv4 | kTcpOverIpv6;
  }

  void enable() {
    constexpr u32 kEnabled = 1 << 1, kTakeMulticasts = 1 << 4, kTakeBroadcasts = 1 << 15,
                  kStripCrc = 1 << 26, kCheckTcpAndUdp = 1 << 9;
    constexpr u32 kPadShortFrames = 1 << 3, kCollisionSettings = 15 << 4 | 63 << 12,
                  kManyRequests = 1 << 28;
    constexpr u32 kGapForCopper = 8 | 8 << 10 | 6 << 20;
    adds_checksums = true;
    registers_.set(kChecksumControl, kCheckTcpAndUdp);
    registers_[kTransmitGap] = kGapForCopper;
    registers_[kTransmitControl] =
        kEnabled | kPadShortFrames | kCollisionSettings | (queues > 1 ? kManyRequests : 0);
    registers_[kReceiveControl] = kEnabled | kTakeMulticasts | kTakeBroadcasts | kStripCrc;
  }

  const Registers registers_;
  std::array<Queue*, kMostQueues> queues_{};
};

constexpr u16 kIntel = 0x8086;
constexpr u16 kOnPci[] = {0x100c, 0x100e, 0x100f, 0x1010, 0x1026, 0x1076, 0x1079, 0x107c};  // 8254x
constexpr u16 kOnExpress[] = {0x105e, 0x107d, 0x108c, 0x109a, 0x10b9, 0x10d3, 0x10f6};      // 8257x

}  // namespace

constinit const CardDriver kE1000Driver = {"e1000", kIntel, kOnPci, E1000::start},
                           kE1000eDriver = {"e1000e", kIntel, kOnExpress, E1000::start};
