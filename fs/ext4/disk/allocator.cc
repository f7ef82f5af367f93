#include "fs/ext4/disk/allocator.hh"

#include "fs/ext4/disk/insist.hh"

namespace ext4 {

Result<> Allocator::start() {
  groups_ = TRY(HeapArray<Group>::create(layout_.groups.size()));
  for (u32 group = 0; group < groups_.size(); group++) {
    const GroupDescriptor& descriptor = layout_.groups[group];
    groups_[group].free =
        kind_ == Kind::kBlocks ? descriptor.free_blocks() : descriptor.free_inodes();
  }
  cursors_ = TRY(HeapArray<Cursor>::create(core_count()));
  for (unsigned core = 0; core < core_count(); core++)
    cursors_[core].next = core * groups_.size() / core_count() * per_group();
  return {};
}

u32 Allocator::per_group() const {
  return kind_ == Kind::kBlocks ? layout_.super.blocks_per_group : layout_.super.inodes_per_group;
}

u64 Allocator::bitmap_block(u32 group) const {
  const GroupDescriptor& descriptor = layout_.groups[group];
  return kind_ == Kind::kBlocks ? descriptor.block_bitmap() : descriptor.inode_bitmap();
}

GroupDescriptor::Flag Allocator::uninitialised() const {
  return kind_ == Kind::kBlocks ? GroupDescriptor::kBlocksUninitialised
                                : GroupDescriptor::kInodesUninitialised;
}

u32 Allocator::checksum_of(const u64* words) const {
  return checksum(layout_.seed, {reinterpret_cast<const u8*>(words), per_group() / 8});
}

// Calls visit(Run) for the bits that are always set.
void Allocator::for_each_fixed_run(u32 group, auto visit) const {
  u64 bits = u64{8} * layout_.block_size;
  if (kind_ == Kind::kInodes) {
    if (group == 0) visit(Run{0, layout_.super.first_inode - 1});
    return visit(Run{per_group(), bits - per_group()});
  }
  Run own = layout_.blocks_of_group(group);
  for (Run run : layout_.system_blocks_from(own.first)) {
    if (run.first >= own.end()) break;
    u64 first = std::max(run.first, own.first);
    visit(Run{first - own.first, std::min(run.end(), own.end()) - first});
  }
  visit(Run{own.count, bits - own.count});
}

void Allocator::fill_uninitialised(u32 group, u64* words) const {
  zero_bytes(words, layout_.block_size);
  for_each_fixed_run(group, [&](Run run) { Bitmap(words).set(true, run); });
}

Result<> Allocator::read_bitmap(u32 group, u64* words) const {
  const GroupDescriptor& descriptor = layout_.groups[group];
  bool is_sound = true;
  if (layout_.has(group, uninitialised())) {
    fill_uninitialised(group, words);
  } else {
    block::Batch batch(layout_.device);
    batch.read(layout_.offset_of(bitmap_block(group)),
               {reinterpret_cast<u8*>(words), layout_.block_size});
    TRY(batch.finish());
    u16 sum =
        kind_ == Kind::kBlocks ? descriptor.block_checksum_low : descriptor.inode_checksum_low;
    is_sound = !layout_.has_checksums() || sum == static_cast<u16>(checksum_of(words));
    for_each_fixed_run(group, [&](Run run) { Bitmap(words).set(true, run); });
  }
  if (is_sound && Bitmap(words).count_zeros(per_group()) == groups_[group].free) return {};
  return layout_.damaged("a bitmap of group", group);
}

// A group that cannot be read has nothing to hand out.
Result<> Allocator::load(u32 index) {
  using enum Group::State;
  Group& group = groups_[index];
  if (group.state == kUnread) {
    Holding locked(loading_);
    if (group.state == kUnread) {
      group.taken =
          insist([&] { return HeapArray<u64>::create(layout_.block_size / sizeof(u64)); });
      bool is_sound = static_cast<bool>(read_bitmap(index, group.taken.data()));
      if (!is_sound) group.free = 0;
      group.state = is_sound ? kLoaded : kDamaged;
    }
  }
  return group.state == kLoaded ? Result<>() : Error(EUCLEAN);
}

Run Allocator::take_from(u32 index, u64 goal, u64 count) {
  Group& group = groups_[index];
  Holding locked(group.lock);
  Bitmap taken(group.taken.data());
  u64 start = std::max<u64>(goal, group.lowest_free);
  u64 first = taken.find(false, {start, per_group() - start});
  Run run = {first, taken.find(true, {first, std::min(count, per_group() - first)}) - first};
  taken.set(true, run);
  if (start == group.lowest_free) group.lowest_free = run.end();
  group.free.store(group.free.load(relaxed) - run.count, relaxed);
  return {u64{index} * per_group() + first, run.count};
}

// The first group is visited twice: from the goal, and last of all from its start.
Result<Run> Allocator::take_or_name_group(u64 count, std::optional<u64> goal, u32& unread) {
  std::atomic<u64>& cursor = cursors_[this_core()].next;
  u64 start = goal.value_or(cursor.load(relaxed));
  for (u64 step = 0; step <= groups_.size(); step++) {
    u32 index = (start / per_group() + step) % groups_.size();
    Group::State state = groups_[index].state;
    if (groups_[index].free.load(relaxed) == 0 || state == Group::State::kDamaged) continue;
    if (state == Group::State::kUnread) return unread = index, Error(EAGAIN);
    // Inodes are used again at once, which keeps their table short.
    u64 from = step == 0 && kind_ == Kind::kBlocks ? start % per_group() : 0;
    Run run = take_from(index, from, count);
    if (run.count == 0) continue;
    if (!goal) cursor.store(run.end(), relaxed);
    return run;
  }
  return Error(ENOSPC);
}

Result<Run> Allocator::take_loaded(u64 count, std::optional<u64> goal) {
  u32 unread = 0;
  return take_or_name_group(count, goal, unread);
}

Result<Run> Allocator::take(u64 count, std::optional<u64> goal) {
  for (u32 unread = 0;; static_cast<void>(load(unread))) {
    if (Result<Run> run = take_or_name_group(count, goal, unread); run.error() != EAGAIN)
      return run;
  }
}

void Allocator::load_group_for(unsigned core) {
  for (u64 step = 0, start = cursors_[core].next / per_group(); step < groups_.size(); step++) {
    u32 index = (start + step) % groups_.size();
    if (groups_[index].free > 0 && load(index)) return;
  }
}

void Allocator::give_back(Run run) {
  while (run.count > 0) {
    Group& group = groups_[run.first / per_group()];
    u64 first = run.first % per_group(), count = std::min(run.count, per_group() - first);
    Holding locked(group.lock);
    Bitmap(group.taken.data()).set(false, {first, count});
    group.lowest_free = std::min<u64>(group.lowest_free, first);
    group.free.store(group.free.load(relaxed) + count, relaxed);
    run = {run.first + count, run.count - count};
  }
}

u64 Allocator::count_free() const {
  u64 free = 0;
  for (const Group& group : groups_) free += group.free.load(relaxed);
  return free;
}

}  // namespace ext4
