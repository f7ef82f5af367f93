// Inflating gzip streams with zlib.
#include <zlib.h>

#include "fs/initramfs/image.hh"

namespace {

class ZlibInflater final : public Inflater {
 public:
  static void* operator new(size_t size) noexcept { return allocate_bytes(size); }
  static void operator delete(void* memory) { free_object(memory); }

  static Inflater* start() {
    constexpr int kWithGzipHeader = 16;
    auto* inflater = new ZlibInflater;
    if (!inflater || inflateInit2(&inflater->stream_, MAX_WBITS + kWithGzipHeader) == Z_OK)
      return inflater;
    delete inflater;
    return nullptr;
  }
  ~ZlibInflater() override { inflateEnd(&stream_); }

  Step inflate(std::span<const u8> input) override {
    stream_.next_in = input.data();
    stream_.avail_in = std::min<size_t>(input.size(), UINT32_MAX);
    stream_.next_out = output_.data();
    stream_.avail_out = output_.size();
    int status = ::inflate(&stream_, Z_NO_FLUSH);
    Step step = {static_cast<size_t>(stream_.next_in - input.data()),
                 {output_.data(), stream_.next_out},
                 status == Z_STREAM_END};
    if (status == Z_BUF_ERROR) {
      step.problem = "it ends too soon";
    } else if (status < Z_OK) {
      step.problem = stream_.msg ?: "there is no memory to inflate it";
    }
    return step;
  }

 private:
  z_stream stream_ = {
      .zalloc = [](void*, unsigned count,
                   unsigned size) { return allocate_bytes(size_t{count} * size); },
      .zfree = [](void*, void* memory) { free_object(memory); },
  };
  std::array<u8, 32 * kPageSize> output_;
};

[[maybe_unused]] const auto is_registered = Inflater::create = ZlibInflater::start;

}  // namespace
