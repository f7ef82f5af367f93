// /dev/null, zero, full, random and urandom.
#include <linux/major.h>
#include <linux/random.h>

#include "fs/devfs/devices.hh"
#include "fs/memfs/shmem.hh"
#include "kernel/cred/caller.hh"
#include "kernel/random/random.hh"
#include "vm/space/page_state.hh"

namespace {

enum Minor : u32 { kNull = 3, kZero = 5, kFull = 7, kRandom = 8, kUnlimitedRandom = 9 };

struct Node {
  std::string_view name;
  Minor minor;
};
constexpr Node kNodes[] = {{"null", kNull},
                           {"zero", kZero},
                           {"full", kFull},
                           {"random", kRandom},
                           {"urandom", kUnlimitedRandom}};

// Repeats the step until the buffer is used up. It has safe points, which the file may not outlive.
Result<size_t> transfer(IoBuffer& buffer, Result<> (*step)(IoBuffer&)) {
  constexpr size_t kBytesBetweenYields = 1 << 18;
  while (buffer.remaining() > 0) {
    if (!step(buffer)) [[unlikely]] {
      if (is_blocked() && await_blocker()) continue;
      return buffer.done_or(EFAULT);
    }
    if (buffer.done() % kBytesBetweenYields != 0) continue;
    yield_point();
    if (interrupted(current_thread(), Interrupt::kAnySignal)) break;
  }
  return buffer.done();
}

Result<> put_zeros(IoBuffer& to) { return to.put_zeros(std::min(kPageSize, to.remaining())); }

Result<> put_random(IoBuffer& to) {
  std::array<u8, 256> bytes;
  std::span part(bytes.data(), std::min(bytes.size(), to.remaining()));
  fill_random(part);
  return to.put(part.data(), part.size());
}

Result<> mix_in(IoBuffer& from) {
  std::array<u8, 256> bytes;
  std::span part(bytes.data(), std::min(bytes.size(), from.remaining()));
  TRY(from.get(part.data(), part.size()));
  add_randomness(part);
  return {};
}

// These devices have no position.
class MemoryDevice : public File {
 public:
  Result<size_t> read_at(IoBuffer& to, u64) final { return read(to); }
  Result<size_t> write_at(IoBuffer& from, u64) final { return write(from); }
  Result<u64> seek(i64, int) final { return 0; }

 protected:
  MemoryDevice(int flags, u32 minor) : File(flags, LastClose::kUnobserved), minor_(minor) {}
  const u32 minor_;
};

class EmptyDevice final : public MemoryDevice, public SlabAllocated<EmptyDevice> {
 public:
  EmptyDevice(int flags, u32 minor) : MemoryDevice(flags, minor) {}

  [[gnu::flatten]] Result<size_t> read(IoBuffer& to) override {
    return minor_ == kNull ? 0 : transfer(to, put_zeros);
  }
  Result<size_t> write(IoBuffer& from) override {
    if (minor_ == kFull) return Error(ENOSPC);
    from.skip(from.remaining());
    return from.done();
  }

  Result<Ref<PageSource>> pages_to_map(Mapping& mapping) override {
    if (minor_ != kZero) return Error(ENODEV);
    if (!mapping.shared) return Ref<PageSource>();
    return map_shared_zeros(mapping, UINT64_MAX);
  }
};

// The generators are full from the start, so nobody waits here, and credit changes nothing.
WaitQueue readers_of_random;

class RandomDevice final : public MemoryDevice, public SlabAllocated<RandomDevice> {
 public:
  RandomDevice(int flags, u32 minor) : MemoryDevice(flags, minor) {}

  Result<size_t> read(IoBuffer& to) override { return transfer(to, put_random); }
  Result<size_t> write(IoBuffer& from) override { return transfer(from, mix_in); }

  u32 poll(Poller* poller) override {
    if (minor_ == kUnlimitedRandom) return File::poll(poller);
    if (poller) poller->watch(readers_of_random);
    return POLLIN | POLLRDNORM;
  }

  Result<long> ioctl(u32 request, u64 argument) override {
    switch (request) {
      case RNDGETENTCNT: TRY(UserOut<int>(argument).store(kEntropyBits)); return 0;
      case RNDADDTOENTCNT: TRY(check_credit(argument)); return 0;
      case RNDADDENTROPY: return add_entropy(argument);
      case RNDZAPENTCNT:
      case RNDCLEARPOOL: TRY(require_root()); return 0;  // Linux keeps its pool too
      case RNDRESEEDCRNG: return reseed();
      default: return Error(EINVAL);
    }
  }

 private:
  static Result<> require_root() {
    return current_caller().credentials().can(CAP_SYS_ADMIN) ? Result<>() : Error(EPERM);
  }

  static Result<> check_credit(u64 address) {
    TRY(require_root());
    return TRY(UserIn<int>(address).load()) < 0 ? Error(EINVAL) : Result<>();
  }

  static Result<long> add_entropy(u64 address) {
    TRY(check_credit(address));
    size_t size = TRY(UserIn<int>(address + offsetof(rand_pool_info, buf_size)).load());
    IoBuffer from = TRY(IoBuffer::of_user(address + offsetof(rand_pool_info, buf),
                                          std::min(size, IoBuffer::kMaxTransfer)));
    if (TRY(transfer(from, mix_in)) != size) return Error(EFAULT);
    return 0;
  }

  static Result<long> reseed() {
    TRY(require_root());
    reseed_generators();
    return 0;
  }
};

Result<Ref<File>> open_memory_device(u32 device, int flags) {
  if (minor_of(device) >= kRandom) return make_ref<RandomDevice>(flags, minor_of(device));
  return make_ref<EmptyDevice>(flags, minor_of(device));
}

}  // namespace

void add_memory_devices() {
  for (const Node& node : kNodes) {
    add_device(node.name, device_number(MEM_MAJOR, node.minor), 0666, open_memory_device);
  }
}
