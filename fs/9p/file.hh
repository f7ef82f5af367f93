// A regular file of a share.
//
// All who use it share a *handle*, an open fid, for each kind of access. A handle stays while the
// file is open or mapped, so that it still works when the file has lost its name. After that the
// flusher lets it go.
#pragma once

#include "fs/9p/node.hh"

namespace p9 {

class HostFile final : public CachedFile, public Node, public SlabAllocated<HostFile> {
 public:
  HostFile(const InodeAttributes& attributes, bool writes_back)
      : CachedFile(attributes, 0, writes_back ? Writing::kBack : Writing::kThrough),
        Node(*this, mutex_) {}

  // The server has just created it, and opened it for reading and writing.
  void take_first_handle(const Ref<Fid>& fid);
  bool is_open() { return handles_.lock()->opens > 0; }

  Result<Ref<File>> open(int flags) override;
  // For exec, which opens nothing.
  Result<> read(IoBuffer& to, u64 offset, size_t count) override;

 private:
  class Opened;

  // The server puts what the appender writes after whatever the host has added meanwhile.
  static constexpr u32 kReader = 1, kWriter = 2, kAppender = 4;
  struct Handles {
    std::array<Ref<Fid>, 3> fids;  // by the position of their bit
    unsigned opens = 0;
    bool was_used = false;  // since the flusher's last round
    bool was_mapped = false, was_mapped_for_writing = false;

    Ref<Fid>& of(u32 kind) { return fids[std::countr_zero(kind)]; }
    u32 missing(u32 kinds) const;
  };

  u32 kinds_for(int flags) const;
  Error start_opening(u32 kinds);
  Result<> open_handles(u32 kinds);
  Result<Ref<Fid>> handle(u32 kind);
  void note_closed();
  Result<> clear_gap(u64 end);
  void pass_on_lost_privileges();

  Result<size_t> read_store(u64 offset, Pieces pieces) override;
  Result<size_t> write_store(u64 offset, Pieces pieces, Place place) override;
  Result<> resize_store(u64 size) override;
  Result<> flush_store(Sync what) override;
  bool rest() override;
  Result<> confirm_end() override { return require_attributes(true); }
  Contents describe_contents(bool wants_size) const override;

  void settle() override;
  Ref<Fid> open_fid() override;
  Result<> adopt_contents(const Attributes& found, bool has_changed, Occasion occasion) override;

  Guarded<Handles> handles_;
  // Under the mutex.
  bool pages_are_suspect_ = false;  // the host may have changed the file since they were loaded
  bool has_written_ = false;        // since they were last dropped
  bool was_resized_as_orphan_ = false;
  u64 end_of_leftovers_ = 0;  // of an orphan: what truncation could not take from the server
};

}  // namespace p9
