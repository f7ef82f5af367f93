#include "fs/9p/file.hh"

#include "fs/9p/superblock.hh"
#include "fs/cache/open_file.hh"
#include "vm/page_table/page_table.hh"
#include "vm/space/page_state.hh"

namespace p9 {

class HostFile::Opened final : public OpenCachedFile, public SlabAllocated<Opened> {
 public:
  using SlabAllocated<Opened>::operator new;
  using SlabAllocated<Opened>::operator delete;

  Opened(HostFile& file, int flags) : OpenCachedFile(flags), file_(file) {}

  Result<Ref<PageSource>> pages_to_map(Mapping& mapping) override {
    auto handles = file_.handles_.lock();
    handles->was_mapped = handles->was_used = true;
    handles->was_mapped_for_writing |= mapping.shared && mapping.may_write();
    return OpenCachedFile::pages_to_map(mapping);
  }

 private:
  void closed() override { file_.note_closed(); }

  HostFile& file_;
};

u32 HostFile::Handles::missing(u32 kinds) const {
  for (unsigned position : SetBits(kinds)) kinds &= ~(fids[position] ? 1U << position : 0);
  return kinds;
}

// Writing back loads the pages that are written in part, and cannot tell what was appended.
u32 HostFile::kinds_for(int flags) const {
  int mode = flags & O_ACCMODE;
  if (mode == O_RDONLY) return kReader;
  if (mode == O_RDWR || writing_ == Writing::kBack) return kReader | kWriter;
  return flags & O_APPEND ? kAppender : kWriter;
}

// One that has no parent yet is about to be created.
Result<Ref<File>> HostFile::open(int flags) {
  auto handles = handles_.lock();
  handles->was_used = true;
  if (u32 kinds = handles->missing(kinds_for(flags)); kinds && dentry.parent())
    return start_opening(kinds);
  Ref<File> file = TRY(make_ref<Opened>(*this, flags));
  handles->opens++;
  return file;
}

Result<> HostFile::read(IoBuffer& to, u64 offset, size_t count) {
  {
    auto handles = handles_.lock();
    handles->was_mapped = handles->was_used = true;
    if (handles->missing(kReader)) return start_opening(kReader);
  }
  return CachedFile::read(to, offset, count);
}

// If the host has just replaced the file, the call looks its name up again.
Error HostFile::start_opening(u32 kinds) {
  return after_errand([file = Ref<HostFile>(*this), kinds]() -> Result<> {
    Holding locked(file->mutex_);
    Result<> opened = file->open_handles(kinds);
    bool was_looked_up = Inquiry::covers(file->confirmed_at());
    if (opened.error() != ESTALE || !was_looked_up) return opened;
    return Inquiry::forget(), Result<>();
  });
}

Result<> HostFile::open_handles(u32 kinds) {
  kinds = handles_.lock()->missing(kinds);
  if (!kinds) return {};
  u32 flags = kinds == kReader     ? O_RDONLY
              : kinds == kWriter   ? O_WRONLY
              : kinds == kAppender ? O_WRONLY | O_APPEND
                                   : O_RDWR;
  Result<Ref<Fid>> fid = TRY(sure_fid())->open(flags);
  if (fid ? (*fid)->inode_number() != number() : fid.error() == ENOENT) return Error(ESTALE);
  if (!fid) return Error(fid.error());
  auto handles = handles_.lock();
  for (unsigned position : SetBits(kinds)) handles->fids[position] = *fid;
  handles->was_used = true;
  keep_tended();
  return {};
}

void HostFile::take_first_handle(const Ref<Fid>& fid) {
  auto handles = handles_.lock();
  if (handles->opens == 0) return;
  handles->of(kReader) = handles->of(kWriter) = fid;
  keep_tended();
}

Result<Ref<Fid>> HostFile::handle(u32 kind) {
  for (;;) {
    if (Ref<Fid> fid = handles_.lock()->of(kind)) return fid;
    TRY(open_handles(kind));
  }
}

Ref<Fid> HostFile::open_fid() {
  for (auto handles = handles_.lock(); const Ref<Fid>& fid : handles->fids) {
    if (fid) return fid;
  }
  return nullptr;
}

// The host cannot run a file that is open for writing, and the server has only so many descriptors.
// So only a reader is kept for the next open, and only while there are few.
void HostFile::note_closed() {
  constexpr u32 kFewHandles = 128;
  auto handles = handles_.lock();
  if (--handles->opens > 0 || handles->was_mapped_for_writing || has_dirty_pages()) return;
  bool is_plain_reader = handles->of(kReader).get() != handles->of(kWriter).get();
  if (!handles->was_mapped && (!is_plain_reader || share_of(*this).channel.open_fids > kFewHandles))
    handles->of(kReader) = nullptr;
  handles->of(kWriter) = handles->of(kAppender) = nullptr;
}

// Whatever maps the file during the search for mappings marks it as used.
bool HostFile::rest() {
  bool was_mapped = false;
  {
    auto handles = handles_.lock();
    if (std::exchange(handles->was_used, false) || handles->opens > 0) return false;
    was_mapped = handles->was_mapped;
  }
  if (was_mapped && is_mapped()) return false;
  auto handles = handles_.lock();
  if (handles->was_used || has_dirty_pages()) return false;
  *handles = {};
  return true;
}

// A server may give fewer bytes than it has, so this asks again for any that the file should have.
Result<size_t> HostFile::read_store(u64 offset, Pieces pieces) {
  Ref<Fid> fid = TRY(handle(kReader));
  size_t done = 0;
  for (size_t skipped = 0; !pieces.empty() && offset + done < stored_size();) {
    std::span<u8> rest = pieces[0].subspan(skipped);
    size_t count = TRY(fid->read(offset + done, skipped ? Pieces(&rest, 1) : pieces));
    if (count == 0) break;
    done += count;
    for (skipped += count; !pieces.empty() && skipped >= pieces[0].size();
         pieces = pieces.subspan(1))
      skipped -= pieces[0].size();
  }
  return done;
}

// Its creator may write to a file that the host would not open again, so the writer may have to
// stand in for the appender.
Result<size_t> HostFile::write_store(u64 offset, Pieces pieces, Place place) {
  pass_on_lost_privileges();
  TRY(clear_gap(offset));
  bool appends = place == Place::kEnd && !was_resized_as_orphan_;
  Result<Ref<Fid>> fid = appends ? handle(kAppender) : Error(EINVAL);
  if (!fid) fid = handle(kWriter);
  has_written_ = true;
  doubt();
  return TRY(std::move(fid))->write(offset, pieces);
}

// The server resizes a file by its name. So an orphan keeps the bytes past its new end, and they
// are cleared when it grows again.
Result<> HostFile::resize_store(u64 size) {
  if (is_orphan()) {
    was_resized_as_orphan_ = true;
    end_of_leftovers_ = std::max(end_of_leftovers_, stored_size());
    return clear_gap(size);
  }
  has_written_ = true;
  doubt();
  return TRY(sure_fid())->set_attributes({.valid = NewAttributes::kSize, .size = size});
}

Result<> HostFile::clear_gap(u64 end) {
  end = std::min(end, end_of_leftovers_);
  for (u64 offset = stored_size(); offset < end;) {
    std::span<u8> zeros(zero_page->data(), std::min(kPageSize, end - offset));
    offset += TRY(TRY(handle(kWriter))->write(offset, {&zeros, 1}));
  }
  return {};
}

// An ordinary user's change takes a file's set-ID bits away, but the server does not know who
// writes.
void HostFile::pass_on_lost_privileges() {
  if (!(reported_mode_ & ~mode() & (S_ISUID | S_ISGID))) return;
  reported_mode_ = mode();
  if (Result<Ref<Fid>> fid = sure_fid())
    static_cast<void>(
        (*fid)->set_attributes({.valid = NewAttributes::kMode, .mode = mode() & 07777}));
}

void HostFile::settle() {
  pass_on_lost_privileges();
  write_back_unasked();
}

Result<> HostFile::flush_store(Sync what) {
  Ref<Fid> fid = open_fid();
  return fid ? fid->sync(what == Sync::kData) : Result<>();
}

Inode::Contents HostFile::describe_contents(bool wants_size) const {
  if (wants_size) static_cast<void>(require_attributes(true));
  return {size()};
}

// Times cannot tell the guest's own writes from the host's, so a lookup drops the pages after
// either. Nor can they show a second change within one tick of the host's clock, so the pages of a
// file that has just changed are suspect from the start.
Result<> HostFile::adopt_contents(const Attributes& found, bool has_changed, Occasion occasion) {
  constexpr i64 kJustChanged = 4;  // seconds, which cover the difference between the two clocks
  if (found.size > kMaxSize) return Error(EOVERFLOW);
  pages_are_suspect_ |= has_changed;
  bool is_own_change = has_written_ && occasion == Occasion::kOpenFile;
  if (found.size == stored_size() && (!pages_are_suspect_ || is_own_change)) return {};
  forget_contents(found.size);
  has_written_ = false;
  pages_are_suspect_ = found.changed.seconds >= seconds_of(timestamp_now()) - kJustChanged;
  return {};
}

}  // namespace p9
