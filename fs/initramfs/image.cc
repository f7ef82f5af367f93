#include "fs/initramfs/image.hh"

using namespace std::string_view_literals;

namespace {

constexpr size_t kBytesBetweenReleases = 1 << 20, kAlignment = 4;

struct Compression {
  std::string_view magic;
  const char* name;
};
constexpr Compression kGzip = {"\x1f\x8b", "gzip"};
constexpr std::array<Compression, 7> kCompressions = {{
    kGzip,
    {"\x28\xb5\x2f\xfd", "zstd"},
    {"\xfd\x37zXZ", "xz"},
    {"\x5d\0\0"sv, "lzma"},
    {"BZh", "bzip2"},
    {"\x02\x21\x4c\x18", "lz4"},
    {"\x89LZO", "lzo"},
}};

const Compression* compression_of(std::span<const u8> bytes) {
  std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  for (const Compression& each : kCompressions) {
    if (text.starts_with(each.magic)) return &each;
  }
  return nullptr;
}

}  // namespace

void BootImage::damaged(const char* problem) const {
  panic("the initramfs is damaged: %s, at byte %zu", problem, offset_);
}

void BootImage::start_inflating() {
  const Compression& used = *compression_of(image_.subspan(offset_));
  if (used.magic != kGzip.magic || !Inflater::create) {
    panic("the initramfs is compressed with %s, which this kernel cannot read: %s", used.name,
          Inflater::create ? "use gzip, or no compression" : "it was built without zlib");
  }
  if (!(inflater_ = Inflater::create())) panic("the initramfs does not fit in memory");
  inflated_ = {};
}

// False at the end of the stream.
bool BootImage::refill() {
  while (inflated_.bytes.empty()) {
    if (inflated_.has_ended) return false;
    inflated_ = inflater_->inflate(image_.subspan(offset_));
    offset_ += inflated_.consumed;
    if (inflated_.problem) damaged(inflated_.problem);
  }
  return true;
}

bool BootImage::find_archive() {
  for (taken_ = 0;;) {
    if (inflater_ && !refill()) {
      delete std::exchange(inflater_, nullptr);
    } else if (inflater_) {
      if (inflated_.bytes[0] != 0) return true;
      inflated_.bytes = inflated_.bytes.subspan(1);
    } else {
      while (offset_ < image_.size() && image_[offset_] == 0) offset_++;
      if (!compression_of(image_.subspan(offset_))) return offset_ < image_.size();
      start_inflating();
    }
  }
}

std::span<const u8> BootImage::take(size_t most) {
  if (offset_ - released_ >= kBytesBetweenReleases) consumed_(released_ = offset_);
  if (inflater_ ? !refill() : offset_ == image_.size()) damaged("it ends too soon");
  std::span<const u8> ready = inflater_ ? inflated_.bytes : image_.subspan(offset_);
  size_t count = std::min({most, ready.size(), kBytesBetweenReleases});
  inflater_ ? void(inflated_.bytes = ready.subspan(count)) : void(offset_ += count);
  taken_ += count;
  return ready.first(count);
}

void BootImage::read(std::span<char> to) {
  while (!to.empty()) {
    std::span<const u8> piece = take(to.size());
    std::ranges::copy(piece, to.begin());
    to = to.subspan(piece.size());
  }
}

// An archive may end without its last padding.
void BootImage::align() {
  while (taken_ % kAlignment != 0 && (inflater_ ? refill() : offset_ < image_.size())) take(1);
}
