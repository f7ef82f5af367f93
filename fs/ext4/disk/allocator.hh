// Hands out blocks, or inodes. It works in memory alone: the bitmaps on the disk follow at a
// commit, and what a commit frees comes back here only afterwards.
//
// Each core starts in a group of its own, and so meets another only on a disk that has fewer groups
// than the machine has cores, or is nearly full. Items are counted from the first of group zero.
#pragma once

#include "fs/ext4/disk/bitmap.hh"
#include "fs/ext4/disk/layout.hh"
#include "kernel/sched/mutex.hh"

namespace ext4 {

class Allocator : Pinned {
 public:
  enum class Kind : bool { kBlocks, kInodes };
  Allocator(const Layout& layout, Kind kind) : layout_(layout), kind_(kind) {}
  Result<> start();

  // Up to so many consecutive items, at or soon after the goal if there is one. ENOSPC if there are
  // none. The first loads a group if it has to; the second does not sleep, and gives EAGAIN.
  Result<Run> take(u64 count, std::optional<u64> goal = {});
  Result<Run> take_loaded(u64 count, std::optional<u64> goal = {});
  // Loads some group that has a free item, starting where this core does. It may sleep.
  void load_group_for(unsigned core);
  // Its groups are loaded.
  void give_back(Run run);
  u64 count_free() const;

  // Before the group's bitmap on the disk first changes. It may sleep.
  Result<> load(u32 index);

  // What the bitmaps on the disk are like.
  u32 per_group() const;
  u64 bitmap_block(u32 group) const;
  GroupDescriptor::Flag uninitialised() const;
  void fill_uninitialised(u32 group, u64* words) const;
  u32 checksum_of(const u64* words) const;

 private:
  struct alignas(kCacheLine) Group {
    SpinLock lock;
    std::atomic<u32> free = 0;
    u32 lowest_free = 0;
    enum class State : u8 { kUnread, kLoaded, kDamaged };
    std::atomic<State> state = State::kUnread;
    HeapArray<u64> taken;
  };
  struct alignas(kCacheLine) Cursor {
    std::atomic<u64> next = 0;
  };

  Result<Run> take_or_name_group(u64 count, std::optional<u64> goal, u32& unread);
  Run take_from(u32 index, u64 goal, u64 count);
  Result<> read_bitmap(u32 group, u64* words) const;
  void for_each_fixed_run(u32 group, auto visit) const;

  const Layout& layout_;
  const Kind kind_;
  HeapArray<Group> groups_;
  HeapArray<Cursor> cursors_;
  Mutex loading_;
};

}  // namespace ext4
