// Intel's gigabit cards, on PCI (e1000) and on PCI Express (e1000e). Both take the legacy
// descriptors. The first kind has no MSI, and finding its interrupt line would take an interpreter
// for ACPI's byte code, so it is polled.
#include "kernel/arch/cpu/layout.hh"
#include "kernel/arch/irq/vectors.hh"
#include "kernel/dev/net/card.hh"
#include "kernel/dev/net/e1000_registers.hh"
#include "kernel/dev/net/e1000_reset.hh"
#include "kernel/dev/pci/dma.hh"

namespace {

using namespace e1000;

// Offsets from the first register of a ring.
constexpr unsigned kBaseLow = 0x0, kBaseHigh = 0x4, kLength = 0x8, kHead = 0x10, kTail = 0x18;

// The same for both directions, where it matters.
struct Descriptor {
  static constexpr u8 kDone = 1, kWholeFrame = 2;
  static constexpr u8 kLastOfFrame = 1, kAddChecksum = 2, kReportStatus = 8;

  u64 buffer;
  u16 size;
  u8 unused, command;
  std::atomic<u8> status;
  u8 errors;
  u16 tag;
};
static_assert(sizeof(Descriptor) == 16);

class E1000 final : public NetworkCard, CardQueue, public SlabAllocated<E1000> {
 public:
  explicit E1000(volatile u32* registers) : registers_(registers) {}

  static Result<NetworkCard*> start(const pci::Function& function, steering::Plan) {
    E1000* card = TRY(or_no_memory(new E1000(TRY(function.map<u32>(0, 0, kEndOfRegisters)))));
    function.enable();
    TRY(reset(function, card->registers_));
    TRY(card->take_address());
    TRY(card->start_rings());
    constexpr u32 kRingRunsLow = 1 << 4, kOverrun = 1 << 6, kReceived = 1 << 7;
    card->interrupts = function.route_interrupt([] { queue_interrupt_hooks.call(); });
    if (card->interrupts) card->at(kUnmask) = kRingRunsLow | kOverrun | kReceived;
    return card;
  }

  bool has_link() override { return at(kStatus) >> 1 & 1; }
  CardQueue& queue(unsigned) override { return *this; }

  Frame* receive() override {
    while (has_input()) {
      Descriptor& descriptor = input_.descriptor();
      bool whole = descriptor.status.load(relaxed) & Descriptor::kWholeFrame && !descriptor.errors;
      Frame* fresh = whole ? new Frame : nullptr;
      Frame* frame = fresh ? std::exchange(input_.frame(), fresh) : nullptr;
      if (frame) frame->size = descriptor.size;
      offer_for_input();
      if (frame) return frame;
    }
    return nullptr;
  }
  // One descriptor stays unused, or a full ring would look empty.
  bool await_frames() override {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (std::exchange(input_.moved, false))
      at(kReceiveRing + kTail) = (input_.next + kRingSize - 1) % kRingSize;
    at(kInterruptCauses) = ~0U;
    return !has_input();
  }

  bool transmit(Frame* frame) override {
    std::array<std::span<const u8>, 3> pieces = {std::span(frame->bytes).first(frame->size),
                                                 frame->tail[0].bytes(), frame->tail[1].bytes()};
    // Acquire: the card writes the status once it has read the buffer.
    if (!(output_.descriptor(pieces.size()).status.load(acquire) & Descriptor::kDone)) return false;
    auto end = std::ranges::remove_if(pieces, &std::span<const u8>::empty).begin();
    for (auto piece = pieces.begin(); piece != end; piece++, output_.advance()) {
      bool is_last = piece + 1 == end;
      delete std::exchange(output_.frame(), is_last ? frame : nullptr);
      Descriptor& descriptor = output_.descriptor();
      descriptor.buffer = physical_address(piece->data());
      descriptor.size = piece->size();
      descriptor.command = (is_last ? Descriptor::kLastOfFrame : 0) | Descriptor::kAddChecksum |
                           Descriptor::kReportStatus;
      descriptor.status.store(0, relaxed);
    }
    return true;
  }
  void flush() override {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (std::exchange(output_.moved, false)) at(kTransmitRing + kTail) = output_.next;
  }

 private:
  struct Ring {
    using Descriptors = std::array<Descriptor, kRingSize>;
    Descriptor& descriptor(unsigned ahead = 0) {
      return (*descriptors)[(next + ahead) % kRingSize];
    }
    Frame*& frame() { return frames[next]; }
    void advance() { next = (next + 1) % kRingSize, moved = true; }

    Descriptors* descriptors = nullptr;
    HeapArray<Frame*> frames;
    unsigned next = 0;
    bool moved = true;
  };

  // Acquire: the card writes the status after the frame.
  bool has_input() { return input_.descriptor().status.load(acquire) & Descriptor::kDone; }
  void offer_for_input() {
    input_.descriptor().buffer = physical_address(input_.frame()->bytes.data());
    input_.descriptor().status.store(0, relaxed);
    input_.advance();
  }

  volatile u32& at(unsigned offset) { return registers_[offset / sizeof(u32)]; }

  // A reset has loaded it from the card's own memory.
  Result<> take_address() {
    constexpr u32 kValid = 1U << 31;
    if (!(at(kAddressHigh) & kValid)) return Error(EIO);
    u64 bits = u64{at(kAddressHigh)} << 32 | at(kAddressLow);
    for (u8& byte : address) byte = std::exchange(bits, bits >> 8);
    for (unsigned offset = kMulticastTable; offset < kAddressLow; offset += sizeof(u32))
      at(offset) = 0;
    return {};
  }

  Result<> set_up(Ring& ring, Register first, u8 status) {
    ring.descriptors = TRY(allocate_for_device<Ring::Descriptors>());
    ring.frames = TRY(HeapArray<Frame*>::create(kRingSize));
    std::ranges::fill(ring.frames, nullptr);
    for (Descriptor& descriptor : *ring.descriptors) descriptor.status = status;
    at(first + kBaseLow) = physical_address(ring.descriptors);
    at(first + kBaseHigh) = physical_address(ring.descriptors) >> 32;
    at(first + kLength) = sizeof(Ring::Descriptors);
    at(first + kHead) = 0;
    return {};
  }

  Result<> start_rings() {
    constexpr u32 kEnabled = 1 << 1, kTakeMulticasts = 1 << 4, kTakeBroadcasts = 1 << 15,
                  kStripChecksum = 1 << 26;
    constexpr u32 kPadShortFrames = 1 << 3, kCollisionSettings = 15 << 4 | 63 << 12;
    constexpr u32 kGapForCopper = 8 | 8 << 10 | 6 << 20;
    TRY(set_up(input_, kReceiveRing, 0));
    TRY(set_up(output_, kTransmitRing, Descriptor::kDone));
    for (Frame*& frame : input_.frames) frame = TRY(or_no_memory(new Frame)), offer_for_input();
    await_frames();
    flush();
    at(kTransmitGap) = kGapForCopper;
    at(kTransmitControl) = kEnabled | kPadShortFrames | kCollisionSettings;
    at(kReceiveControl) = kEnabled | kTakeMulticasts | kTakeBroadcasts | kStripChecksum;
    return {};
  }

  volatile u32* const registers_;
  Ring input_, output_;
};

constexpr u16 kIntel = 0x8086;
constexpr u16 kOnPci[] = {0x100c, 0x100e, 0x100f, 0x1010, 0x1026, 0x1076, 0x1079, 0x107c};  // 8254x
constexpr u16 kOnExpress[] = {0x105e, 0x107d, 0x108c, 0x109a, 0x10b9, 0x10d3, 0x10f6};      // 8257x

}  // namespace

constinit const CardDriver kE1000Driver = {"e1000", kIntel, kOnPci, E1000::start},
                           kE1000eDriver = {"e1000e", kIntel, kOnExpress, E1000::start};
