#include "fs/9p/fid.hh"

#include <linux/limits.h>

namespace p9 {

namespace {

constexpr std::string_view kDialect = "9P2000.L";
// No request or reply has more than this before its data.
constexpr u32 kTransferHeader = 24;
// A reply that is to have data has only its header and a count before them. So has an error.
constexpr size_t kCountedReply = sizeof(Header) + sizeof(u32);

size_t total_size(Pieces pieces) {
  size_t size = 0;
  for (std::span<u8> piece : pieces) size += piece.size();
  return size;
}

}  // namespace

// An exchange for which a thread waits.
class Fid::Call final : public Exchange {
 public:
  explicit Call(Channel& channel) : channel_(channel) {}

  // What follows the outgoing pieces.
  void end_with(u32 word) { last_word_ = word; }
  // The bytes of the reply that lie in the incoming pieces.
  size_t spilled() const { return received_ - std::min(received_, reply.size()); }

  // The decoder is good while the call lasts.
  Result<Decoder> send(Type type, const auto&... fields) {
    buffer_ = TRY(HeapArray<u8>::create(kRequestRoom + kReplyRoom));
    Encoder encoder({buffer_.data(), kRequestRoom});
    encoder.put(Header{0, type, type == Type::kVersion ? kNoTag : u16{0}}, fields...);
    request = encoder.bytes();
    return exchange();
  }

 private:
  static constexpr size_t kRequestRoom = 576, kReplyRoom = 192;  // for two names, and Attributes

  Result<Decoder> exchange() {
    if (last_word_) {
      Encoder encoder({buffer_.data() + request.size(), sizeof(u32)});
      encoder.put(*last_word_);
      trailer = encoder.bytes();
    }
    reply = {buffer_.data() + kRequestRoom, incoming.empty() ? kReplyRoom : kCountedReply};
    auto& header = *reinterpret_cast<Header*>(request.data());
    header.size = request.size() + total_size(outgoing) + trailer.size();

    note_safe_point();
    channel_.submit(*this);
    while (!is_finished_.load(acquire)) sleep_until();  // pairs with finished()
    if (spilled() > total_size(incoming)) return Error(EIO);
    return open_reply(header, reply, received_);
  }

  // The call may be gone as soon as the flag is set.
  void finished(size_t received) override {
    Thread& thread = thread_;
    received_ = received;
    is_finished_.store(true, release);
    wake(thread);
  }

  Channel& channel_;
  Thread& thread_ = current_thread();
  HeapArray<u8> buffer_;
  std::optional<u32> last_word_;
  size_t received_ = 0;
  std::atomic<bool> is_finished_ = false;
};

// The server forgets the fid even if it answers with an error, so nobody reads the reply.
class Fid::Clunk final : public Exchange, public SlabAllocated<Clunk> {
 public:
  explicit Clunk(u32 fid) {
    Encoder encoder(request_);
    encoder.put(Header{sizeof request_, Type::kClunk, 0}, fid);
    request = request_, reply = reply_;
  }

 private:
  void finished(size_t) override { delete this; }

  std::array<u8, sizeof(Header) + sizeof(u32)> request_;
  std::array<u8, kCountedReply> reply_;
};

Result<Ref<Fid>> Fid::reserve(Channel& channel) {
  auto fid = Ref<Fid>::adopt(TRY(or_no_memory(new Fid(channel))));
  fid->clunk_ = TRY(or_no_memory(new Clunk(fid->number_)));
  return fid;
}

void Fid::expire() {
  if (state_ == State::kOpen) channel_.open_fids--;
  if (state_ != State::kUnused) channel_.submit(*std::exchange(clunk_, nullptr));
}

Fid::~Fid() { delete clunk_; }

Result<Ref<Fid>> Fid::attach(Channel& channel) {
  if (channel.message_size == 0) {
    constexpr u32 kLeast = 2 * kPageSize;  // a link's target fits, and so does a page
    constexpr u32 kWanted = (CachedFile::kRunPages + 1) * kPageSize;
    Call call(channel);
    Decoder reply = TRY(call.send(Type::kVersion, kWanted, kDialect));
    u32 size = TRY(reply.take<u32>());
    if (size < kLeast || TRY(reply.take_string()) != kDialect) return Error(EPROTONOSUPPORT);
    channel.message_size = std::min(size, kWanted);
  }
  Ref<Fid> root = TRY(reserve(channel));
  Call call(channel);
  Decoder reply = TRY(call.send(Type::kAttach, root->number_, kNoFid, std::string_view("root"),
                                std::string_view(), u32{0}));
  root->state_ = State::kWalked;
  root->inode_number_ = TRY(reply.take<Qid>()).number;
  return root;
}

Result<Ref<Fid>> Fid::clone() {
  Ref<Fid> copy = TRY(reserve(channel_));
  TRY(Call(channel_).send(Type::kWalk, number_, copy->number_, u16{0}));
  copy->state_ = State::kWalked;
  return copy;
}

Result<Ref<Fid>> Fid::walk(std::string_view name) {
  Ref<Fid> child = TRY(reserve(channel_));
  Call call(channel_);
  Decoder reply = TRY(call.send(Type::kWalk, number_, child->number_, u16{1}, name));
  if (TRY(reply.take<u16>()) != 1) return Error(ENOENT);
  child->state_ = State::kWalked;
  child->inode_number_ = TRY(reply.take<Qid>()).number;
  return child;
}

Result<Attributes> Fid::get_attributes() {
  Call call(channel_);
  auto attributes =
      TRY(TRY(call.send(Type::kGetattr, number_, Attributes::kBasic)).take<Attributes>());
  if (~attributes.valid & Attributes::kBasic) return Error(EIO);
  return attributes;
}

Result<> Fid::set_attributes(const NewAttributes& attributes) {
  return Error(Call(channel_).send(Type::kSetattr, number_, attributes).error());
}

Result<Statistics> Fid::get_statistics() {
  Call call(channel_);
  return TRY(call.send(Type::kStatfs, number_)).take<Statistics>();
}

// The longest reply is more than a page, so the target starts in the reply's own buffer.
Result<HeapArray<char>> Fid::read_link() {
  auto rest = TRY(HeapArray<u8>::create(kPageSize));
  std::span<u8> piece = rest;
  Call call(channel_);
  call.incoming = {&piece, 1};
  Decoder reply = TRY(call.send(Type::kReadlink, number_));
  size_t length = TRY(reply.take<u16>());
  if (length <= call.spilled() || length >= PATH_MAX) return Error(EIO);
  std::span<const u8> start = TRY(reply.take_bytes(length - call.spilled()));

  auto target = TRY(HeapArray<char>::create(length));
  std::ranges::copy(piece.first(call.spilled()), std::ranges::copy(start, target.data()).out);
  if (std::ranges::count(target, '\0')) return Error(EIO);
  return target;
}

void Fid::note_open(Qid qid) {
  state_ = State::kOpen;
  inode_number_ = qid.number;
  channel_.open_fids++;
}

Result<Ref<Fid>> Fid::open(u32 flags) {
  Ref<Fid> file = TRY(clone());
  Call call(channel_);
  file->note_open(TRY(TRY(call.send(Type::kOpen, file->number_, flags)).take<Qid>()));
  return file;
}

Result<Ref<Fid>> Fid::create(std::string_view name, u32 flags, u32 permissions, u32 group) {
  Ref<Fid> file = TRY(clone());
  Call call(channel_);
  Decoder reply = TRY(call.send(Type::kCreate, file->number_, name, flags, permissions, group));
  file->note_open(TRY(reply.take<Qid>()));
  return file;
}

Result<u64> Fid::make_directory(std::string_view name, u32 permissions, u32 group) {
  Call call(channel_);
  return +TRY(TRY(call.send(Type::kMkdir, number_, name, permissions, group)).take<Qid>()).number;
}

Result<u64> Fid::make_link(std::string_view name, std::span<u8> target, u32 group) {
  Call call(channel_);
  call.outgoing = {&target, 1};
  call.end_with(group);
  Decoder reply = TRY(call.send(Type::kSymlink, number_, name, static_cast<u16>(target.size())));
  return +TRY(reply.take<Qid>()).number;
}

Result<> Fid::link(std::string_view name, const Fid& file) {
  return Error(Call(channel_).send(Type::kLink, number_, file.number_, name).error());
}

Result<> Fid::unlink(std::string_view name, bool is_directory) {
  u32 flags = is_directory ? AT_REMOVEDIR : 0;
  return Error(Call(channel_).send(Type::kUnlinkat, number_, name, flags).error());
}

// QEMU corrects the paths of its fids, but not those that other requests are working with.
Result<> Fid::rename(std::string_view name, const Fid& directory, std::string_view new_name) {
  Call call(channel_);
  call.goes_alone = true;
  return Error(call.send(Type::kRenameat, number_, name, directory.number_, new_name).error());
}

Pieces Fid::fitting(Pieces pieces) const {
  size_t pages = (channel_.message_size - kTransferHeader) / kPageSize;
  return pieces.first(std::min({pieces.size(), pages, channel_.most_pieces()}));
}

Result<size_t> Fid::fill(Type type, u64 offset, Pieces pieces) {
  Call call(channel_);
  call.incoming = fitting(pieces);
  auto wanted = static_cast<u32>(total_size(call.incoming));
  size_t count = TRY(TRY(call.send(type, number_, offset, wanted)).take<u32>());
  if (count != call.spilled()) return Error(EIO);
  return count;
}

Result<size_t> Fid::write(u64 offset, Pieces pieces) {
  Call call(channel_);
  call.outgoing = fitting(pieces);
  auto offered = static_cast<u32>(total_size(call.outgoing));
  size_t count = TRY(TRY(call.send(Type::kWrite, number_, offset, offered)).take<u32>());
  if (count == 0 || count > offered) return Error(EIO);
  return count;
}

Result<> Fid::sync(bool data_only) {
  return Error(Call(channel_).send(Type::kFsync, number_, u32{data_only}).error());
}

}  // namespace p9
