// A fid: a number by which the server knows one of its files. Each method is a request, and sleeps
// until the answer comes, whatever signals arrive. The last reference clunks the fid, without
// waiting.
//
// QEMU keeps a path for a fid that is not open. So such a fid may come to stand for another file,
// or for none, and whoever relies on it compares the inode's number first.
#pragma once

#include "fs/9p/channel.hh"
#include "fs/9p/wire.hh"

namespace p9 {

class Fid final : public Refcounted, public SlabAllocated<Fid> {
 public:
  // The root of what the server offers. The caller keeps calls for one channel apart.
  static Result<Ref<Fid>> attach(Channel& channel);

  // A name in this directory, with the number that it had then.
  Result<Ref<Fid>> walk(std::string_view name);
  u64 inode_number() const { return inode_number_; }

  Result<Attributes> get_attributes();
  Result<> set_attributes(const NewAttributes& attributes);
  Result<Statistics> get_statistics();
  Result<HeapArray<char>> read_link();

  // These two give a new fid, which is open. The flags are Linux's.
  Result<Ref<Fid>> open(u32 flags);
  Result<Ref<Fid>> create(std::string_view name, u32 flags, u32 permissions, u32 group);

  // For a directory. The first two return the new inode's number.
  Result<u64> make_directory(std::string_view name, u32 permissions, u32 group);
  // The target lies within a page of the direct map.
  Result<u64> make_link(std::string_view name, std::span<u8> target, u32 group);
  Result<> link(std::string_view name, const Fid& file);
  Result<> unlink(std::string_view name, bool is_directory);
  Result<> rename(std::string_view name, const Fid& directory, std::string_view new_name);

  // For one that is open. These move as many bytes as a message takes, or fewer.
  Result<size_t> read(u64 offset, Pieces pieces) { return fill(Type::kRead, offset, pieces); }
  Result<size_t> read_directory(u64 offset, std::span<u8> entries) {
    return fill(Type::kReaddir, offset, {&entries, 1});
  }
  Result<size_t> write(u64 offset, Pieces pieces);
  Result<> sync(bool data_only);

 private:
  class Call;
  class Clunk;

  explicit Fid(Channel& channel) : Refcounted(Mode::kEager), channel_(channel) {}
  ~Fid() override;
  static Result<Ref<Fid>> reserve(Channel& channel);
  Result<Ref<Fid>> clone();
  void note_open(Qid qid);
  Pieces fitting(Pieces pieces) const;
  Result<size_t> fill(Type type, u64 offset, Pieces pieces);
  void expire() override;

  Channel& channel_;
  const u32 number_ = channel_.fids_made++ % kNoFid;
  u64 inode_number_ = 0;
  enum class State : u8 { kUnused, kWalked, kOpen } state_ = State::kUnused;
  Clunk* clunk_ = nullptr;  // made at the start, so that the end cannot fail
};

}  // namespace p9
