#include "fs/ext4/file.hh"

#include <linux/falloc.h>
#include <linux/resource.h>

#include "fs/ext4/file_system.hh"
#include "kernel/cred/caller.hh"
#include "kernel/sched/errand.hh"

namespace ext4 {
namespace {

// Calls visit(place on the disk, offset in the file, length) for each page's part of an extent.
void for_each_part(const Layout& layout, const Extent& extent, auto visit) {
  u64 start = layout.offset_of(extent.logical), end = layout.offset_of(extent.logical_end());
  for (u64 at = start; at < end;) {
    size_t length = std::min(kPageSize - at % kPageSize, end - at);
    visit(layout.offset_of(extent.first) + (at - start), at, length);
    at += length;
  }
}

}  // namespace

StoredFile::StoredFile(Node& node, const InodeAttributes& attributes)
    : WithNode(node, attributes, node.loaded_size, Writing::kBack),
      placed_pages_(pages_for(node.loaded_sectors * 512)) {}

void StoredFile::expire() {
  note_clean_pages(dirty_pages());
  WithNode::expire();
}

// A dirty page counts as placed, unless the file has no hole for it to fill.
Inode::Contents StoredFile::describe_contents(bool) const {
  u64 placed = placed_pages_.load(relaxed), holes = std::max(pages_for(size()), placed) - placed;
  return {.size = size(),
          .stored_pages = static_cast<u32>(placed + std::min(dirty_pages(), holes))};
}

Extent StoredFile::extent_at(u64 block, u64 end) const {
  Extent extent = node.contents.lock()->extents.find(block);
  extent.count = std::min(extent.count, end - block);
  return extent;
}

Result<size_t> StoredFile::read_store(u64 offset, Pieces pieces) {
  TRY(node.require_extents());
  block::Batch batch(layout().device);
  size_t count = pieces.size() * kPageSize;
  u64 end = layout().blocks_for(offset + count);
  for (u64 block = offset >> layout().block_shift; block < end;) {
    Extent extent = extent_at(block, end);
    for_each_part(layout(), extent, [&](u64 place, u64 at, size_t length) {
      std::span bytes = pieces[(at - offset) / kPageSize].subspan(at % kPageSize, length);
      extent.has_data() ? batch.read(place, bytes) : zero_bytes(bytes.data(), length);
    });
    block += extent.count;
  }
  TRY(batch.finish());
  return count;
}

Result<u64> StoredFile::find_in_store(u64 offset, bool is_data) {
  TRY(node.require_extents());
  u64 end = layout().blocks_for(size());
  for (u64 block = offset >> layout().block_shift; block < end;) {
    Extent extent = extent_at(block, end);
    if (extent.has_data() == is_data) return std::max(offset, layout().offset_of(block));
    block += extent.count;
  }
  return is_data ? Result<u64>(Error(ENXIO)) : size();
}

// Calls edit(ext4::Contents&), and has the next commit store what that did.
Result<> StoredFile::change(auto edit) {
  u64 cost = 0;
  {
    auto contents = node.contents.lock();
    edit(*contents);
    placed_pages_.store(pages_for(layout().offset_of(contents->extents.blocks())), relaxed);
    cost = contents->cost();
  }
  node.note_change_of_contents();
  Committer& committer = node.file_system.committer;
  return cost >= committer.cost_limit() ? committer.commit() : Result<>();
}

// Writes of blocks that are in flight together. Those of one file come in rising order.
class StoredFile::Writer : ::Pinned {
 public:
  explicit Writer(Volume& volume) : volume_(volume) {}
  ~Writer() {
    static_cast<void>(batch_.finish());
    for (const Gain& gain : std::span(gains_).first(count_)) {
      if (gain.is_fresh && !gain.extent.is_unwritten) volume_.space.give_back(gain.extent);
    }
  }

  Result<> write(StoredFile& file, Range pages) {
    u64 end = volume_.layout.blocks_for(std::min(pages.end << kPageShift, file.size()));
    Extent extent;
    for (u64 first = pages.first * file.blocks_per_page(); first < end; first += extent.count) {
      if (count_ == gains_.size()) TRY(finish());
      extent = file.extent_at(first, end);
      bool is_fresh = !extent.has_data();
      if (!extent.first)
        extent = {TRY(volume_.space.place(extent.count, goal_for(file, first))), first};
      u64 size = std::min(volume_.layout.offset_of(extent.logical_end()), file.size());
      if (is_fresh || size > file.stored_size()) gains_[count_++] = {&file, extent, size, is_fresh};
      for_each_part(volume_.layout, extent, [&](u64 place, u64 at, size_t length) {
        batch_.write(place, {file.bytes_at(at), length});
      });
    }
    return {};
  }

  // Waits for the data, and only then gives the files their new blocks and sizes.
  Result<> finish() {
    TRY(batch_.finish());
    if (!volume_.has_unflushed_data) volume_.has_unflushed_data = true;
    for (Gain& gain : std::span(gains_).first(std::exchange(count_, 0))) {
      TRY(gain.file->change([&](ext4::Contents& contents) {
        contents.size = std::max(contents.size, gain.size);
        if (!gain.is_fresh) return;
        std::exchange(gain.extent.is_unwritten, false) ? contents.extents.assign(gain.extent)
                                                       : contents.add(volume_, gain.extent);
      }));
    }
    return {};
  }

 private:
  struct Gain {
    StoredFile* file;
    Extent extent;  // `is_unwritten` if the file has the blocks already
    u64 size;
    bool is_fresh;  // or else only the size grows
  };

  u64 goal_for(StoredFile& file, u64 block) const {
    if (count_ > 0 && gains_[count_ - 1].file == &file) return gains_[count_ - 1].extent.end();
    return file.node.contents.lock()->extents.goal_for(block);
  }

  Volume& volume_;
  block::Batch batch_{volume_.layout.device};
  std::array<Gain, kRunsAtOnce> gains_;
  size_t count_ = 0;
};

// Clears what lies past the old end on the disk, and past the new end in memory, where a mapping
// may have left bytes.
Result<> StoredFile::prepare_to_write(Range pages, Range earlier) {
  TRY(node.require_extents());
  u64 start = pages.first << kPageShift, end = pages.end << kPageShift;
  if (start > stored_size() && earlier.end << kPageShift <= stored_size()) TRY(zero_past_end());
  if (end > size()) zero_bytes(bytes_at(size()), end - size());
  return {};
}

Result<> StoredFile::write_pages(Runs runs) {
  if (node.volume.has_failed() || !node.volume.is_writing()) return Error(EIO);
  auto file_of = [](const DirtyRun& run) -> auto& { return static_cast<StoredFile&>(*run.file); };
  for (DirtyRun last = {}; const DirtyRun& run : runs) {
    TRY(file_of(run).prepare_to_write(run.pages, last.file == run.file ? last.pages : Range{}));
    last = run;
  }
  Writer writer(node.volume);
  for (const DirtyRun& run : runs) TRY(writer.write(file_of(run), run.pages));
  return writer.finish();
}

// The bytes lie in one block. It writes only if they are not zeros already.
Result<> StoredFile::zero_on_disk(u64 offset, u64 end) {
  Extent extent = extent_at(offset >> layout().block_shift, ExtentMap::kLogicalEnd + 1);
  if (offset >= end || !extent.has_data()) return {};
  Page* page = TRY(or_no_memory(allocate_page(Use::kUrgent)));
  AtExit discard([page] { free_page(page); });
  std::span block(page->data(), layout().block_size);
  std::span part = block.subspan(offset % block.size(), end - offset);
  block::Batch batch(layout().device);
  batch.read(layout().offset_of(extent.first), block);
  TRY(batch.finish());
  if (std::ranges::all_of(part, [](u8 byte) { return byte == 0; })) return {};
  std::ranges::fill(part, 0);
  batch.write(layout().offset_of(extent.first), block);
  TRY(batch.finish());
  node.volume.has_unflushed_data = true;
  return {};
}

// A crash in the middle of an append or a truncation may have left bytes in the last block.
Result<> StoredFile::zero_past_end() {
  u64 end = node.contents.lock()->size;
  return zero_on_disk(end, round_up(end, layout().block_size));
}

// It goes from the end, and calls note_progress(ext4::Contents&, block) after each step.
Result<> StoredFile::remove_blocks(u64 first, u64 end, auto note_progress) {
  *pages_with_blocks_.lock() = {};
  do {
    TRY(change([&](ext4::Contents& contents) {
      end = contents.remove(node.volume, first, end, node.file_system.committer.cost_limit());
      note_progress(contents, end);
    }));
  } while (end > first);
  return {};
}

// O_TRUNC writes nothing if the file is empty already.
Result<> StoredFile::truncate(u64 new_size) {
  if (new_size > 0 || size() > 0 || placed_pages_.load(relaxed) > 0)
    return CachedFile::truncate(new_size);
  return node.file_system.check_healthy();
}

// The bytes past the new end are cleared only once that end is durable.
Result<> StoredFile::resize_store(u64 new_size) {
  if (new_size > largest_size()) return Error(EFBIG);
  TRY(node.file_system.check_healthy());
  TRY(node.require_extents());
  if (new_size > stored_size()) TRY(zero_past_end());
  if (new_size > size()) return change([&](ext4::Contents& contents) { contents.size = new_size; });

  u64 kept = layout().blocks_for(new_size);
  TRY(remove_blocks(kept, ExtentMap::kLogicalEnd, [&](ext4::Contents& contents, u64 end) {
    contents.size = new_size;
    contents.is_being_cut = end > kept;
  }));
  if (new_size >= stored_size() || new_size % layout().block_size == 0 ||
      !extent_at(kept - 1, kept).has_data()) {
    return {};
  }
  TRY(node.file_system.committer.commit());
  return zero_past_end();
}

Result<> StoredFile::flush_store(Sync what) {
  Committer& committer = node.file_system.committer;
  if (what == Sync::kAll || !committer.has_finished(node.commit_of_contents) ||
      node.volume.has_failed() || !node.volume.is_writing()) {
    return committer.commit();
  }
  return block::Batch(layout().device).flush();
}

bool StoredFile::is_worth_storing() {
  return counters.count(InodeCounters::kLinks) > 0 && !node.file_system.log.is_closed;
}

Result<> StoredFile::prepare_to_replace() {
  if (!has_dirty_pages() || is_ready_to_replace_.exchange(false)) return {};
  return after_errand([self = Ref(*this)] {
    Holding locked(self->mutex_);
    Result<> written = self->write_back();
    self->is_ready_to_replace_ = self->has_dirty_pages() && written;
    return written;
  });
}

Result<> StoredFile::admit_dirty_page(u64 index) {
  if (index >= largest_size() >> kPageShift) return Error(EFBIG);
  TRY(node.file_system.check_healthy());
  Space& space = node.volume.space;
  Space::Claim claim = FileSystem::callers_claim();
  if (space.reserve(blocks_per_page(), claim)) return {};
  if (pages_with_blocks_.lock()->covers({index, index + 1}))
    return space.overdraw(blocks_per_page()), Result<>();
  return after_errand(
      [self = Ref(*this), index, claim] { return self->await_room_for(index, claim); });
}

Result<> StoredFile::await_room_for(u64 index, Space::Claim claim) {
  TRY(node.require_extents());
  {
    Holding locked(mutex_);
    u64 first = index * blocks_per_page(), end = first;
    for (Extent extent; end < first + blocks_per_page() &&
                        (extent = extent_at(end, ExtentMap::kLogicalEnd)).first;) {
      end += extent.count;
    }
    if (end >= first + blocks_per_page())
      return *pages_with_blocks_.lock() = {index, end / blocks_per_page()}, Result<>();
  }
  return node.file_system.await_space(blocks_per_page(), claim);
}

void StoredFile::note_clean_pages(u64 count) {
  node.volume.space.unreserve(static_cast<i64>(count) * blocks_per_page());
}

Result<> StoredFile::preallocate(u64 offset, u64 end) {
  Space& space = node.volume.space;
  for (u64 block = offset >> layout().block_shift, last = layout().blocks_for(end); block < last;) {
    Extent extent = extent_at(block, std::min(last, block + ExtentRecord::kLongest - 1));
    if (!extent.first) {
      auto count = static_cast<i64>(extent.count);
      if (!space.reserve(count, FileSystem::callers_claim())) return Error(ENOSPC);
      AtExit unreserve([&] { space.unreserve(count); });
      u64 goal = node.contents.lock()->extents.goal_for(block);
      extent = {TRY(space.place(extent.count, goal)), block, true};
      TRY(change([&](ext4::Contents& contents) { contents.add(node.volume, extent); }));
    }
    block += extent.count;
    yield_point();
    if (interrupted(current_thread(), Interrupt::kFatalSignal)) return Error(EINTR);
  }
  return {};
}

Result<> StoredFile::punch_hole(u64 offset, u64 end) {
  TRY(write_back());
  u64 first = round_up(offset, layout().block_size), last = round_down(end, layout().block_size);
  TRY(zero_on_disk(offset, std::min(first, end)));
  if (first <= last) TRY(zero_on_disk(last, end));
  if (first < last) {
    TRY(remove_blocks(first >> layout().block_shift, last >> layout().block_shift,
                      [](ext4::Contents&, u64) {}));
  }
  note_hole(offset, end);
  return {};
}

Result<> StoredFile::allocate(int mode, u64 offset, u64 end) {
  bool punches = mode == (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE);
  bool grows = !(mode & FALLOC_FL_KEEP_SIZE);
  if (!punches && mode & ~(FALLOC_FL_KEEP_SIZE | FALLOC_FL_ZERO_RANGE)) return Error(EOPNOTSUPP);
  if (punches) end = std::max(offset, std::min(end, largest_size()));
  if (!punches && end > largest_size()) return Error(EFBIG);
  if (grows && end > size() && end > current_caller().limit(RLIMIT_FSIZE))
    return exceed_size_limit();
  TRY(node.file_system.check_healthy());
  TRY(node.require_extents());
  if (offset == end) return {};

  auto attempt = [&]() -> Result<> {
    Holding locked(mutex_);
    if (punches || mode & FALLOC_FL_ZERO_RANGE) TRY(punch_hole(offset, end));
    if (!punches) TRY(preallocate(offset, end));
    return grows && end > size() ? resize(end) : Result<>();
  };
  Result<> done = attempt();
  if (done.error() == ENOSPC) {
    auto wanted = static_cast<i64>(layout().blocks_for(end - offset));
    static_cast<void>(node.file_system.await_space(wanted, FileSystem::callers_claim()));
    done = attempt();
  }
  if (done) note_modification(*this);
  return done;
}

Result<> StoredFile::remove_pages(u64 first, u64 end) {
  auto offset_of = [](u64 index) { return std::min(index, FilePages::kMaxPages) << kPageShift; };
  return allocate(FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset_of(first), offset_of(end));
}

}  // namespace ext4
