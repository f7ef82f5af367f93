// The messages of 9P2000.L, as bytes. Numbers are little-endian, as they are in memory here, and a
// string follows a length of two bytes.
#pragma once

#include "kernel/lib/result.hh"
#include "kernel/lib/string.hh"
#include "kernel/time/clock.hh"

namespace p9 {

// The types of requests. That of a reply is one more, or else kError.
enum class Type : u8 {
  kError = 7,
  kStatfs = 8,
  kOpen = 12,
  kCreate = 14,
  kSymlink = 16,
  kReadlink = 22,
  kGetattr = 24,
  kSetattr = 26,
  kReaddir = 40,
  kFsync = 50,
  kLink = 70,
  kMkdir = 72,
  kRenameat = 74,
  kUnlinkat = 76,
  kVersion = 100,
  kAttach = 104,
  kWalk = 110,
  kRead = 116,
  kWrite = 118,
  kClunk = 120,
};

struct [[gnu::packed]] Header {
  u32 size;  // of the whole message
  Type type;
  u16 tag;
};
inline constexpr u16 kNoTag = 0xffff;
inline constexpr u32 kNoFid = 0xffffffff;

struct [[gnu::packed]] Qid {
  u8 type;
  u32 version;
  u64 number;  // of the inode
};

struct [[gnu::packed]] Time {
  i64 seconds;
  u64 nanoseconds;

  static Time of(Timestamp time) { return {seconds_of(time), nanoseconds_of(time)}; }
  Timestamp stamp() const {
    return make_timestamp(seconds, static_cast<i64>(std::min<u64>(+nanoseconds, kSecond - 1)));
  }
};

// The reply to kGetattr.
struct [[gnu::packed]] Attributes {
  static constexpr u64 kBasic = 0x7ff;  // all up to `changed`

  u64 valid;
  Qid qid;
  u32 mode, user, group;
  u64 links, device, size, block_size, blocks;
  Time accessed, modified, changed, born;
  u64 generation, data_version;
};

// The request kSetattr, after its fid. A time that is valid but not given is the server's own.
struct [[gnu::packed]] NewAttributes {
  static constexpr u32 kMode = 1, kUser = 2, kGroup = 4, kSize = 8, kAccessed = 0x10,
                       kModified = 0x20, kAccessedIsGiven = 0x80, kModifiedIsGiven = 0x100;

  u32 valid = 0, mode = 0, user = 0, group = 0;
  u64 size = 0;
  Time accessed{}, modified{};
};

// The reply to kStatfs.
struct [[gnu::packed]] Statistics {
  u32 type, block_size;
  u64 blocks, free_blocks, available_blocks, inodes, free_inodes, id;
  u32 longest_name;
};

// One of the entries that kReaddir gives. Its name follows.
struct [[gnu::packed]] EntryHeader {
  Qid qid;
  u64 next_offset;
  u8 type;
};

// Fills a buffer that is known to be large enough.
class Encoder {
 public:
  explicit Encoder(std::span<u8> buffer) : buffer_(buffer) {}
  std::span<u8> bytes() const { return buffer_.first(size_); }

  void put(const auto&... fields) { (put_one(fields), ...); }

 private:
  template <class T>
  void put_one(const T& value) {
    static_assert(!std::is_same_v<T, int> && !std::is_array_v<T>, "say how wide it is");
    append(&value, sizeof value);
  }
  void put_one(std::string_view text) {
    put_one(static_cast<u16>(text.size()));
    append(text.data(), text.size());
  }
  void append(const void* data, size_t size) {
    ASSERT(size <= buffer_.size() - size_);
    copy_bytes(buffer_.data() + size_, data, size);
    size_ += size;
  }

  std::span<u8> buffer_;
  size_t size_ = 0;
};

// Takes apart what a server has sent. Whatever is not all there gives EIO.
class Decoder {
 public:
  Decoder() = default;
  explicit Decoder(std::span<const u8> bytes) : rest_(bytes) {}
  bool empty() const { return rest_.empty(); }

  Result<std::span<const u8>> take_bytes(size_t count) {
    if (count > rest_.size()) return Error(EIO);
    return std::exchange(rest_, rest_.subspan(count)).first(count);
  }
  template <class T>
  Result<T> take() {
    return load_unaligned<T>(TRY(take_bytes(sizeof(T))).data());
  }
  Result<std::string_view> take_string() {
    std::span<const u8> text = TRY(take_bytes(TRY(take<u16>())));
    return std::string_view(reinterpret_cast<const char*>(text.data()), text.size());
  }

 private:
  std::span<const u8> rest_;
};

// Checks a reply, of which `received` bytes have come and the first lie in `start`, and returns
// what follows its header there. A server's error is passed on, unless the kernel would take it for
// a reason to try again.
inline Result<Decoder> open_reply(Header request, std::span<const u8> start, size_t received) {
  Decoder reply(start.first(std::min(start.size(), received)));
  auto header = TRY(reply.take<Header>());
  if (header.size != received || header.tag != request.tag) return Error(EIO);
  if (std::to_underlying(header.type) == std::to_underlying(request.type) + 1) return reply;
  u32 code = header.type == Type::kError ? TRY(reply.take<u32>()) : 0;
  bool is_plain =
      code > 0 && code <= EHWPOISON && code != EAGAIN && code != EINTR && code != EFAULT;
  return Error(is_plain ? static_cast<int>(code) : EIO);
}

struct Entry {
  EntryHeader header;
  std::string_view name;
};
inline Result<Entry> take_entry(Decoder& entries) {
  Entry entry = {TRY(entries.take<EntryHeader>()), TRY(entries.take_string())};
  bool is_name = !entry.name.empty() && entry.name.size() <= UINT8_MAX &&
                 entry.name.find_first_of({"/\0", 2}) == entry.name.npos;
  return is_name ? Result<Entry>(entry) : Error(EIO);
}

}  // namespace p9
