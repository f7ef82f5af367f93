#include "fs/ext4/disk/stored_inode.hh"

#include "fs/ext4/disk/insist.hh"
#include "fs/ext4/disk/stored_xattrs.hh"
#include "kernel/random/random.hh"

namespace ext4 {
namespace {

constexpr u64 kSector = InodeRecord::kSector;

// The extra word has two more bits of seconds, below the nanoseconds.
Timestamp decode_time(u32 seconds, u32 extra) {
  return make_timestamp(static_cast<i32>(seconds) + (i64{extra & 3} << 32),
                        std::min<u32>(extra >> 2, kSecond - 1));
}

void encode_time(Timestamp time, u32& seconds, u32* extra) {
  i64 whole = std::clamp<i64>(seconds_of(time), INT32_MIN, extra ? INT64_MAX : INT32_MAX);
  seconds = whole;
  if (extra) *extra = nanoseconds_of(time) << 2 | (whole - static_cast<i32>(whole)) >> 32;
}

bool has_blocks(u32 mode, u64 size) {
  return S_ISREG(mode) || S_ISDIR(mode) || (S_ISLNK(mode) && size >= sizeof(ExtentMap::Root));
}

bool is_known_type(u32 mode) {
  return S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode) || S_ISCHR(mode) || S_ISBLK(mode) ||
         S_ISFIFO(mode) || S_ISSOCK(mode);
}

void note_run(const Volume& volume, Vector<Run>& runs, Run run, u64& cost) {
  const Layout& layout = volume.layout;
  u32 group = layout.group_of_block(run.first);
  bool is_in_same_group = !runs.empty() && layout.group_of_block(runs.back().end() - 1) == group &&
                          layout.group_of_block(run.end() - 1) == group;
  // Even so, every few runs may need a further leaf.
  cost += is_in_same_group ? runs.size() % 8 == 0 : volume.cost_of(run);
  insist([&] { return runs.push_back(run); });
}

}  // namespace

u64 Contents::remove(const Volume& volume, u64 first, u64 end, u64 limit) {
  while (end > first && cost() < limit) {
    Extent extent = extents.last_before(end);
    if (extent.logical_end() <= first) return first;
    end = std::min(end, extent.logical_end());
    extent = extents.find(std::max(first, extent.logical));
    extent.count = end - extent.logical;
    note_run(volume, freed, extent, marking_cost);
    extents.assign({{0, extent.count}, extent.logical});
    end = extent.logical;
  }
  return end;
}

void Contents::add(const Volume& volume, const Extent& extent) {
  note_run(volume, claimed, extent, marking_cost);
  extents.assign(extent);
}

Result<> StoredInode::load(bool is_orphan) {
  const InodeRecord& record = *TRY(volume.read_inode(number));
  auto extra = [&](const u32& field) { return volume.has_field(record, field) ? field : 0; };
  attributes = {record.mode,
                join(record.user_low, record.user_high),
                join(record.group_low, record.group_high),
                decode_time(record.accessed, extra(record.accessed_extra)),
                decode_time(record.modified, extra(record.modified_extra)),
                decode_time(record.changed, extra(record.changed_extra)),
                record.flags & InodeRecord::kUsersFlags};
  u64 largest = volume.layout.offset_of(ExtentMap::kLogicalEnd);
  if (!is_known_type(record.mode) || record.size() > largest || (!record.links && !is_orphan))
    return volume.layout.damaged("inode", number);

  is_on_disk = true;
  names = is_directory() ? record.links > 0 : record.links;
  subdirectories = !is_directory() ? 0 : record.links == 1 ? kMostLinks : record.links - 2 * names;
  flags = record.flags, generation_ = record.generation, next_orphan_ = record.deleted;
  loaded_sectors = join(record.sectors_low, u32{record.sectors_high});
  if (flags & InodeRecord::kCountsWholeBlocks) loaded_sectors *= volume.layout.block_size / kSector;
  contents.lock()->size = loaded_size = record.size();
  has_extents_ = !has_blocks(record.mode, record.size());

  // The first word has the old form of a device's number, which is also the new one's low half.
  auto words = load_unaligned<std::array<u32, 2>>(&record.contents);
  if (S_ISCHR(record.mode) || S_ISBLK(record.mode))
    device = words[0] ? words[0] & 0xffff : words[1];
  return S_ISLNK(record.mode) && !is_orphan ? load_target(record) : Result<>();
}

Result<> StoredInode::load_target(const InodeRecord& record) {
  const void* text = &record.contents;
  if (record.size() == 0 || record.size() >= volume.layout.block_size)
    return volume.layout.damaged("inode", number);
  if (has_blocks(record.mode, record.size())) {
    TRY(load_extents());
    Extent extent = contents.lock()->extents.find(0);
    if (!extent.has_data()) return volume.layout.damaged("inode", number);
    text = TRY(volume.buffers.read(extent.first))->at();
  }
  target = TRY(HeapArray<char>::create(record.size()));
  copy_bytes(target.data(), text, target.size());
  return std::ranges::count(target, 0) == 0 ? Result<>() : volume.layout.damaged("inode", number);
}

Result<> StoredInode::load_extents() {
  if (has_extents()) return {};
  if (!(flags & InodeRecord::kHasExtents)) {
    volume.layout.warn("inode %u has no extents; e2fsck -E bmap2extent converts it", number);
    return Error(EOPNOTSUPP);
  }
  const InodeRecord& record = *TRY(volume.read_inode(number));
  int error = contents.lock()->extents.load(volume, record.contents, seed()).error();
  if (error) return error == EUCLEAN ? volume.layout.damaged("inode", number) : Error(error);
  has_extents_.store(true, release);
  return {};
}

u32 StoredInode::links() const {
  if (!is_directory() || names == 0) return names;
  return subdirectories + 2 > kMostLinks ? 1 : subdirectories + 2;
}

Result<> StoredInode::store_with_data() {
  auto own = contents.lock();
  TRY(volume.make_room(kCost + own->cost()));
  return store(*own, true);
}

Result<> StoredInode::store(Contents& own, bool with_data) {
  bool is_new = !std::exchange(is_on_disk, true);
  if (is_new) TRY(volume.claim_inode(number, is_directory()));
  with_data |= !S_ISREG(attributes.mode) || own.cost() == 0;
  if (with_data) is_being_cut_ = own.is_being_cut;
  bool is_unfinished = names == 0 || is_being_cut_;
  if (is_orphan_ && !is_unfinished) TRY(leave_orphans());
  if (!is_orphan_ && is_unfinished) become_orphan();
  return volume.edit_inode(number, [&](InodeRecord& record) -> Result<> {
    if (is_new) TRY(create(record, own));
    if (with_data) {
      if (own.cost() > 0) TRY(store_contents(record, own));
      split(own.size, record.size_low, record.size_high);
    }
    u32& features = volume.layout.super.read_only_compatible;
    if (own.size > INT32_MAX) features |= kLargeFile;
    if (is_directory() && links() == 1) features |= kManySubdirectories;
    store_attributes(record);
    return {};
  });
}

Result<> StoredInode::create(InodeRecord& record, Contents& own) {
  const Layout& layout = volume.layout;
  zero_bytes(&record, layout.super.inode_size);
  if (layout.super.inode_size > InodeRecord::kBaseSize) {
    record.extra_size = sizeof record - InodeRecord::kBaseSize;
    encode_time(attributes.changed, record.created, &record.created_extra);
  }
  record.generation = generation_ = random_word();

  if (S_ISLNK(attributes.mode)) {
    own.size = target.size();
    u8* text = record.contents.data();
    if (has_blocks(attributes.mode, own.size)) {
      Run run = TRY(volume.space.place(1, 0));
      own.add(volume, {run});
      text = volume.buffers.replace(run.first).at();
    }
    copy_bytes(text, target.data(), target.size());
    target = {};
  }
  copy_bytes(&record.contents[device > UINT16_MAX ? sizeof device : 0], &device,
             device ? sizeof device : 0);
  if (!has_blocks(attributes.mode, own.size)) return {};
  flags |= InodeRecord::kHasExtents;
  return ExtentMap().store(volume, record.contents, seed());
}

Result<> StoredInode::store_contents(InodeRecord& record, Contents& own) {
  for (Run run : own.claimed) TRY(volume.claim_blocks(run));
  for (Run run : own.freed)
    TRY(S_ISREG(attributes.mode) ? volume.free_data(run) : volume.free_metadata(run));
  own.claimed.clear(), own.freed.clear(), own.marking_cost = 0;
  TRY(own.extents.store(volume, record.contents, seed()));

  u64 count = volume.layout.offset_of(own.extents.blocks() + (record.xattr_block() != 0)) / kSector;
  record.sectors_low = count, record.sectors_high = count >> 32;
  flags &= ~InodeRecord::kCountsWholeBlocks;
  return {};
}

void StoredInode::store_attributes(InodeRecord& record) const {
  auto extra = [&](u32& field) { return volume.has_field(record, field) ? &field : nullptr; };
  record.mode = attributes.mode;
  split(attributes.user, record.user_low, record.user_high);
  split(attributes.group, record.group_low, record.group_high);
  encode_time(attributes.accessed, record.accessed, extra(record.accessed_extra));
  encode_time(attributes.modified, record.modified, extra(record.modified_extra));
  encode_time(attributes.changed, record.changed, extra(record.changed_extra));
  record.links = links();
  record.flags = (flags & ~InodeRecord::kUsersFlags) | attributes.flags;
  record.deleted = is_orphan_ ? next_orphan_ : 0;
}

// The caller stores the inode next.
void StoredInode::become_orphan() {
  next_orphan_ = std::exchange(volume.layout.super.first_orphan, number);
  adopt_as_first_orphan();
}

void StoredInode::adopt_as_first_orphan() {
  is_orphan_ = true;
  later_orphan_ = std::exchange(volume.first_orphan, this);
  if (later_orphan_) later_orphan_->earlier_orphan_ = this;
}

Result<> StoredInode::leave_orphans() {
  is_orphan_ = false;
  StoredInode* earlier = std::exchange(earlier_orphan_, nullptr);
  if (later_orphan_) later_orphan_->earlier_orphan_ = earlier;
  (earlier ? earlier->later_orphan_ : volume.first_orphan) = std::exchange(later_orphan_, nullptr);
  (earlier ? earlier->next_orphan_ : volume.layout.super.first_orphan) = next_orphan_;
  if (!earlier) return {};
  return volume.edit_inode(earlier->number, [&](InodeRecord& record) {
    record.deleted = next_orphan_;
    return Result<>();
  });
}

Result<> StoredInode::cut(u64 blocks) {
  TRY(load_extents());
  for (u64 end = ExtentMap::kLogicalEnd; end > blocks;) {
    end = contents.lock()->remove(volume, blocks, end, volume.capacity() / 4);
    contents.lock()->is_being_cut = end > blocks;
    TRY(store_with_data());
  }
  return {};
}

Result<> StoredInode::destroy() {
  if (!is_on_disk) {
    for (Run run : contents.lock()->claimed) volume.space.give_back(run);
    volume.inodes.give_back({number - 1, 1});
    return {};
  }
  TRY(cut(0));
  TRY(volume.make_room(kCost));
  if (is_orphan_) TRY(leave_orphans());
  TRY(volume.free_inode(number, is_directory()));
  return volume.edit_inode(number, [&](InodeRecord& record) -> Result<> {
    TRY(StoredXattrs(volume, number).release_block(record));
    record.sectors_low = record.size_low = record.size_high = 0;
    record.sectors_high = record.links = 0;
    // A time that could be an inode's number would look like a broken list of orphans.
    record.deleted = std::max<i64>(seconds_of(timestamp_now()), volume.layout.super.inodes + 1);
    return {};
  });
}

}  // namespace ext4
