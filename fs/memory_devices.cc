// /dev/null, zero, full, random and urandom.
#include <linux/major.h>

#include "fs/devices.hh"
#include "fs/program.hh"
#include "kernel/lib/random.hh"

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

Result<> put_random(IoBuffer& to) {
  std::array<u8, 256> bytes;
  std::span part(bytes.data(), std::min(bytes.size(), to.remaining()));
  fill_random(part);
  return to.put(part.data(), part.size());
}

Result<> put_zeros(IoBuffer& to) { return to.put_zeros(std::min(kPageSize, to.remaining())); }

class MemoryDevice final : public File, public SlabAllocated<MemoryDevice> {
 public:
  MemoryDevice(int flags, u32 minor) : File(flags, LastClose::kUnobserved), minor_(minor) {}

  Result<size_t> read(IoBuffer& to) override {
    if (minor_ == kNull) return 0;
    constexpr size_t kBytesBetweenYields = 1 << 18;
    auto* put = minor_ >= kRandom ? put_random : put_zeros;
    while (to.remaining() > 0) {
      if (!put(to)) return to.done_or(EFAULT);
      if (to.done() % kBytesBetweenYields != 0) continue;
      yield_point();  // after which this file may be gone
      if (interrupted(current_task(), Interrupt::kAnySignal)) break;
    }
    return to.done();
  }
  Result<size_t> write(IoBuffer& from) override {
    if (minor_ == kFull) return Error(ENOSPC);
    from.skip(from.remaining());
    return from.done();
  }
  Result<size_t> read_at(IoBuffer& to, u64) override { return read(to); }
  Result<size_t> write_at(IoBuffer& from, u64) override { return write(from); }
  Result<u64> seek(i64, int) override { return 0; }

  Result<Ref<PageSource>> pages_to_map(Mapping& mapping) override {
    if (minor_ != kZero) return Error(ENODEV);
    if (!mapping.shared) return Ref<PageSource>();
    return create_anonymous_source(UINT64_MAX);
  }

 private:
  const u32 minor_;
};

Result<Ref<File>> open_memory_device(u32 device, int flags) {
  return make_ref<MemoryDevice>(flags, minor_of(device));
}

}  // namespace

void add_memory_devices() {
  for (const Node& node : kNodes) {
    u32 device = device_number(MEM_MAJOR, node.minor);
    register_driver(device, 1, open_memory_device);
    if (!add_device_node(node.name, device, 0666)) panic("no memory for /dev");
  }
}
