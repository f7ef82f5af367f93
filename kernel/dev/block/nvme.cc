// NVM Express over PCI (base specification 1.4).
#include <linux/pci_regs.h>

#include "kernel/dev/block/device.hh"
#include "kernel/dev/block/drivers.hh"
#include "kernel/dev/pci/dma.hh"
#include "kernel/lib/string.hh"
#include "kernel/time/clock.hh"

namespace block {
namespace {

struct Registers {
  u32 capabilities_low, capabilities_high, version, mask_set, mask_clear, configuration;
  u32 reserved, status, subsystem_reset, admin_sizes;
  u32 commands_low, commands_high, completions_low, completions_high;
};
constexpr u64 kDoorbells = 0x1000;

struct Command {
  u8 opcode = 0, flags = 0;
  u16 tag = 0;
  u32 name_space = 0;
  std::array<u64, 2> unused{};
  u64 first_page = 0, further_pages = 0;
  std::array<u32, 6> words{};  // 10 to 15
};
enum AdminOpcode : u8 {
  kCreateCommandRing = 1,
  kCreateCompletionRing = 5,
  kIdentify = 6,
  kSetFeatures = 9
};

struct CommandCompletion {
  u32 result, unused, ring;
  u16 tag;
  std::atomic<u16> status;  // above the phase bit
};

// A ring of commands, with the ring of their completions.
class Rings {
 public:
  static constexpr unsigned kEntries = 2 * Queue::kDepth;

  void connect(volatile u32* command_bell, volatile u32* completion_bell) {
    command_bell_ = command_bell, completion_bell_ = completion_bell;
  }
  u64 commands_address() const { return physical_address(&commands_); }
  u64 completions_address() const { return physical_address(&completions_); }

  // There is room, since fewer commands than entries are ever in flight.
  void push(const Command& command) {
    commands_[tail_] = command;
    tail_ = (tail_ + 1) % kEntries;
    std::atomic_thread_fence(release);  // the device reads the command when it hears the bell
    *command_bell_ = tail_;
  }

  struct Finished {
    u16 tag;
    bool has_failed;
    u32 result;
  };
  std::optional<Finished> take() {
    const CommandCompletion& entry = completions_[head_];
    u16 status = entry.status.load(acquire);  // the device writes it last
    if ((status & 1) != phase_) return {};
    Finished finished = {entry.tag, status >> 1 != 0, entry.result};
    if (++head_ == kEntries) head_ = 0, phase_ ^= 1;
    *completion_bell_ = head_;
    return finished;
  }

 private:
  alignas(kPageSize) std::array<Command, kEntries> commands_;
  alignas(kPageSize) std::array<CommandCompletion, kEntries> completions_{};
  alignas(kCacheLine) volatile u32* command_bell_ = nullptr;
  volatile u32* completion_bell_ = nullptr;
  u16 tail_ = 0, head_ = 0, phase_ = 1;
};

class NvmeQueue final : public Queue {
 public:
  Rings rings;

 private:
  using PageList = std::array<u64, Request::kMostSegments>;

  bool try_start(unsigned tag, const Request& request) override {
    constexpr std::array<u8, 3> kOpcodes = {2, 1, 0};
    Command command = {.opcode = kOpcodes[std::to_underlying(request.operation)],
                       .tag = static_cast<u16>(tag),
                       .name_space = request.unit};
    if (!request.segments.empty()) {
      std::span<const Segment> further = request.segments.subspan(1);
      std::ranges::transform(further, page_lists_[tag].begin(), &Segment::address);
      command.first_page = request.segments[0].address;
      if (!further.empty()) {
        command.further_pages =
            further.size() == 1 ? further[0].address : physical_address(&page_lists_[tag]);
      }
      constexpr u32 kForceUnitAccess = 1 << 30;
      command.words = {static_cast<u32>(request.first_sector),
                       static_cast<u32>(request.first_sector >> 32),
                       (request.sectors - 1) | (request.is_durable ? kForceUnitAccess : 0)};
    }
    rings.push(command);
    return true;
  }

  std::optional<Outcome> take_finished() override {
    std::optional<Rings::Finished> finished = rings.take();
    if (!finished) return {};
    return Outcome{finished->tag, finished->has_failed ? EIO : 0};
  }

  alignas(sizeof(PageList)) std::array<PageList, kDepth> page_lists_{};  // none crosses a page
};

// For boot, when its commands go one at a time and are polled for.
class Controller {
 public:
  explicit Controller(const pci::Function& function) : function_(function) {}

  Result<> start(unsigned number) {
    registers_ = TRY(function_.map<Registers>(0));
    function_.enable();
    admin_ = TRY(allocate_for_device<Rings>());
    answer_ = TRY(allocate_for_device<Answer>());
    TRY(reset());

    Disk disk = TRY(describe_controller());
    disk.queues = TRY(create_queues());
    constexpr u32 kListOfActive = 2;
    TRY(identify(kListOfActive, 0));
    constexpr size_t kMostNameSpaces = 64;
    for (u32 unit : load_unaligned<std::array<u32, kMostNameSpaces>>(answer_)) {
      if (unit) TRY(add_name_space(disk, number, unit));
    }
    return {};
  }

 private:
  using Answer = std::array<u8, kPageSize>;

  Result<> await(auto done) const {
    Nanoseconds limit = monotonic_now() + ((registers_->capabilities_low >> 24) + 1) * kSecond / 2;
    for (; !done(); relax()) {
      if (monotonic_now() > limit) return Error(EIO);
    }
    return {};
  }

  Result<> connect(Rings& rings, unsigned number) const {
    u64 stride = u64{4} << (registers_->capabilities_high & 0xf);
    u64 first = kDoorbells + stride * 2 * number;
    rings.connect(TRY(function_.map<u32>(0, first)), TRY(function_.map<u32>(0, first + stride)));
    return {};
  }

  Result<> reset() {
    constexpr u32 kEnable = 1, kReady = 1, kEntrySizes = 6 << 16 | 4 << 20;
    bool has_small_pages = (registers_->capabilities_high >> 16 & 0xf) == 0;
    if (!has_small_pages || (registers_->capabilities_low & 0xffff) + 1 < Rings::kEntries)
      return Error(EIO);
    registers_->configuration = 0;
    TRY(await([&] { return !(registers_->status & kReady); }));
    TRY(connect(*admin_, 0));
    registers_->admin_sizes = (Rings::kEntries - 1) * 0x10001;
    registers_->commands_low = admin_->commands_address();
    registers_->commands_high = admin_->commands_address() >> 32;
    registers_->completions_low = admin_->completions_address();
    registers_->completions_high = admin_->completions_address() >> 32;
    registers_->configuration = kEntrySizes | kEnable;
    return await([&] { return registers_->status & kReady; });
  }

  Result<u32> run(const Command& command) const {
    admin_->push(command);
    std::optional<Rings::Finished> finished;
    TRY(await([&] { return (finished = admin_->take()).has_value(); }));
    if (finished->has_failed) return Error(EIO);
    return finished->result;
  }

  Result<u32> identify(u32 subject, u32 name_space) const {
    return run({.opcode = kIdentify,
                .name_space = name_space,
                .first_page = physical_address(answer_),
                .words = {subject}});
  }

  Result<Disk> describe_controller() const {
    constexpr u32 kOfController = 1;
    constexpr size_t kLargestTransfer = 77, kWriteCache = 525;
    TRY(identify(kOfController, 0));
    unsigned order = (*answer_)[kLargestTransfer];
    return Disk{.most_segments = order == 0 || order >= std::bit_width(Request::kMostSegments)
                                     ? Request::kMostSegments
                                     : 1U << order,
                .has_write_cache = ((*answer_)[kWriteCache] & 1) != 0,
                .has_durable_writes = true};
  }

  Result<std::span<Queue*>> create_queues() const {
    constexpr u32 kNumberOfQueues = 7, kContiguous = 1, kInterrupts = 2;
    unsigned count = TRY(function_.count_queue_interrupts());
    u32 granted =
        TRY(run({.opcode = kSetFeatures, .words = {kNumberOfQueues, (count - 1) * 0x10001}}));
    count = std::min({count, (granted & 0xffff) + 1, (granted >> 16) + 1});

    std::span queues(TRY(allocate_for_device<std::array<Queue*, kMaxCores>>())->data(), count);
    for (u32 index = 0; index < count; index++) {
      NvmeQueue* queue = TRY(allocate_for_device<NvmeQueue>());
      u32 number = index + 1, shape = (Rings::kEntries - 1) << 16 | number;
      queue->serve_on(TRY(function_.route_queue_interrupt(index)));
      TRY(connect(queue->rings, number));
      TRY(run({.opcode = kCreateCompletionRing,
               .first_page = queue->rings.completions_address(),
               .words = {shape, index << 16 | kInterrupts | kContiguous}}));
      TRY(run({.opcode = kCreateCommandRing,
               .first_page = queue->rings.commands_address(),
               .words = {shape, number << 16 | kContiguous}}));
      queues[index] = queue;
    }
    return queues;
  }

  // One whose sectors carry metadata is left out.
  Result<> add_name_space(Disk disk, unsigned controller, u32 unit) const {
    constexpr u32 kOfNameSpace = 0;
    constexpr size_t kChosenFormat = 26, kAttributes = 99, kFormats = 128;
    TRY(identify(kOfNameSpace, unit));
    const Answer& answer = *answer_;
    auto format =
        load_unaligned<u32>(&answer[kFormats + sizeof(u32) * (answer[kChosenFormat] & 0xf)]);
    unsigned shift = format >> 16 & 0xff;
    if (format & 0xffff || shift > kPageShift) return {};
    disk.unit = unit;
    disk.sectors = load_unaligned<u64>(answer.data());
    disk.sector_size = 1 << shift;
    disk.is_read_only = answer[kAttributes] & 1;
    FixedText<20> name;
    name.print("nvme%un%u", controller, unit);
    return Device::add_disk(disk, name.view());
  }

  const pci::Function function_;
  volatile Registers* registers_ = nullptr;
  Rings* admin_ = nullptr;
  Answer* answer_ = nullptr;
};

unsigned controllers_found;

}  // namespace

bool is_nvme(const pci::Function& function) {
  constexpr u32 kClass = 0x010802;
  return function.read<u32>(PCI_CLASS_REVISION) >> 8 == kClass;
}

Result<> start_nvme(const pci::Function& function) {
  return Controller(function).start(controllers_found++);
}

}  // namespace block
