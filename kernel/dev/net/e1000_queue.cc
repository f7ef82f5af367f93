// Sending brings no interrupt: the frames that the card has finished with are freed when more are
// sent. Receiving brings one, and then no more until its cause has been cleared.
#include "kernel/dev/net/e1000_queue.hh"

#include "kernel/arch/cpu/layout.hh"
#include "kernel/dev/pci/dma.hh"

namespace e1000 {
namespace {

// Offsets from the first register of a ring.
constexpr unsigned kBaseLow = 0x0, kBaseHigh = 0x4, kLength = 0x8, kHead = 0x10, kTail = 0x18;

// The status and the errors of a frame that has arrived.
constexpr u8 kArrived = 1, kWholeFrame = 2, kUnchecked = 4, kCheckedUdp = 0x10, kCheckedTcp = 0x20;
constexpr u8 kBadChecksums = 0x60;

// The details of a descriptor for sending. One kind has data, and the other says where the next
// frame's checksum goes.
constexpr u64 kContext = 1 << 29, kIsTcp = 1 << 24;
constexpr u64 kData = kContext | 1 << 20, kLastOfFrame = 1 << 24, kAddCrc = 1 << 25,
              kReportStatus = 1 << 27, kSent = u64{1} << 32, kAddChecksum = u64{1} << 41;

}  // namespace

Result<> Queue::Ring::set_up(Registers registers, unsigned first_register) {
  descriptors = TRY((allocate_for_device<std::array<Descriptor, kSize>>()));
  registers[first_register + kBaseLow] = physical_address(descriptors);
  registers[first_register + kBaseHigh] = physical_address(descriptors) >> 32;
  registers[first_register + kLength] = sizeof *descriptors;
  registers[first_register + kHead] = 0;
  tail = &registers[first_register + kTail];
  *tail = 0;
  return {};
}

void Queue::Ring::put(u64 buffer, u64 details, Frame* frame) {
  (*descriptors)[next].buffer = buffer;
  (*descriptors)[next].details.store(details, relaxed);
  frames[std::exchange(next, after(next))] = frame;
}

// The card may use the descriptors before that one.
void Queue::Ring::announce(unsigned index) {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (std::exchange(announced, index) != index) *tail = index;
}

Result<> Queue::set_up(Registers registers, Setting setting) {
  registers_ = registers;
  setting_ = setting;
  TRY(input_.set_up(registers, kReceiveRing + setting.number * kQueueSpacing));
  TRY(output_.set_up(registers, kTransmitRing + setting.number * kQueueSpacing));
  for (unsigned count = 0; count < kSize; count++) offer_for_input(TRY(or_no_memory(new Frame)));
  announce_input();
  return {};
}

// Receiving.

void Queue::offer_for_input(Frame* frame) {
  input_.put(physical_address(frame->bytes.data()), 0, frame);
}

void Queue::announce_input() { input_.announce((input_.next + kSize - 1) % kSize); }

Queue::Arrival Queue::next_arrival() const {
  // Acquire: the card writes the descriptor after the frame.
  u64 details = (*input_.descriptors)[input_.next].details.load(acquire);
  auto byte = [&](unsigned number) { return static_cast<u8>(details >> 8 * number); };
  return setting_.is_extended ? Arrival{static_cast<u16>(details >> 32), byte(0), byte(3)}
                              : Arrival{static_cast<u16>(details), byte(4), byte(5)};
}

// A checksum that the card finds wrong is left for the stack to judge.
Frame* Queue::receive() {
  constexpr unsigned kRefillsInBatch = 32;
  for (Arrival arrival; (arrival = next_arrival()).status & kArrived;) {
    auto [size, status, errors] = arrival;
    Frame* frame = input_.frames[input_.next];
    Frame* fresh = status & kWholeFrame && !(errors & ~kBadChecksums) ? new Frame : nullptr;
    offer_for_input(fresh ?: frame);
    if (input_.next % kRefillsInBatch == 0) announce_input();
    if (!fresh) continue;
    frame->size = size;
    frame->is_verified = status & (kCheckedTcp | kCheckedUdp) && !(status & kUnchecked) && !errors;
    return frame;
  }
  return nullptr;
}

// The read makes the write arrive before we look, or it might clear the cause of a later frame.
bool Queue::await_frames() {
  announce_input();
  registers_[kInterruptCauses] = setting_.causes;
  [[maybe_unused]] u32 after_that_write = registers_[kStatus];
  return !(next_arrival().status & kArrived);
}

// Sending.

void Queue::free_sent_frames() {
  for (unsigned index = oldest_unsent_; index != output_.next; index = Ring::after(index)) {
    if (!output_.frames[index]) continue;
    // Acquire: the card writes the status once it has read the buffers.
    if (!((*output_.descriptors)[index].details.load(acquire) & kSent)) return;
    delete output_.frames[index];
    oldest_unsent_ = Ring::after(index);
  }
}

bool Queue::transmit(Frame* frame) {
  constexpr unsigned kMostDescriptors = 4;
  free_sent_frames();
  if ((output_.next - oldest_unsent_) % kSize + kMostDescriptors >= kSize) return false;

  u64 details = kData | kAddCrc;
  // Each frame has its own context, since the 82574 keeps only one for both queues.
  if (u64 start = frame->checksum_start) {
    output_.put(start << 32 | (start + frame->checksum_offset) << 40, kContext | kIsTcp, nullptr);
    details |= kAddChecksum;
  }
  std::span<const u8> piece = std::span(frame->bytes).first(frame->size);
  for (const PageSlice& slice : frame->tail) {
    if (slice.bytes().empty()) continue;
    output_.put(physical_address(piece.data()), details | piece.size(), nullptr);
    piece = slice.bytes();
  }
  output_.put(physical_address(piece.data()), details | kLastOfFrame | kReportStatus | piece.size(),
              frame);
  return true;
}

void Queue::flush() { output_.announce(output_.next); }

}  // namespace e1000
