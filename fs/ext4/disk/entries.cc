#include "fs/ext4/disk/entries.hh"

#include "fs/ext4/disk/insist.hh"

namespace ext4 {
namespace {

u16 size_for(size_t name_length) { return round_up(sizeof(EntryRecord) + name_length, 4); }
u16 used_size(const EntryRecord& entry) { return entry.inode ? size_for(entry.name_length) : 0; }

char* text_of(EntryRecord& entry) { return reinterpret_cast<char*>(&entry + 1); }
std::string_view name_of(EntryRecord& entry) { return {text_of(entry), entry.name_length}; }

// By an entry's type.
constexpr std::array<u32, 8> kFormats = {0,       S_IFREG, S_IFDIR,  S_IFCHR,
                                         S_IFBLK, S_IFIFO, S_IFSOCK, S_IFLNK};
u8 type_of(u32 mode) { return std::ranges::find(kFormats, mode & S_IFMT) - kFormats.begin(); }

}  // namespace

// One block. Its entries lead from one to the next, as far as its tail or its end.
class Entries::Block {
 public:
  Block() = default;
  Block(const StoredInode& directory, Buffer* buffer) : directory_(&directory), buffer_(buffer) {}

  bool is_hole() const { return !buffer_; }
  // A block of the index hides in one or two entries that reach its end, and may have an old mark.
  bool has_tail() const {
    size_t last = entry_at(0).size == size_for(1) ? size_for(1) : 0;
    return layout().has_checksums() && last + entry_at(last).size != layout().block_size &&
           std::bit_cast<u64>(tail().mark) == std::bit_cast<u64>(EntriesTail::kMark);
  }
  // With checksums, that is one of the index.
  bool lacks_tail() const { return layout().has_checksums() && !has_tail(); }

  bool is_sound() const {
    if (has_tail() && tail().checksum != checksum(directory_->seed(), {buffer_->at(), size()}))
      return false;
    for (size_t at = 0, end = size(); at < end; at += entry_at(at).size) {
      if (end - at < size_for(1)) return false;
      const EntryRecord& entry = entry_at(at);
      if (entry.size % 4 || entry.size < std::max(size_for(1), used_size(entry)) ||
          entry.size > end - at) {
        return false;
      }
    }
    return true;
  }

  // Calls visit(EntryRecord&) until it returns true.
  EntryRecord* find(auto visit) const {
    for (size_t at = 0, end = size(); at < end; at += entry_at(at).size) {
      if (visit(entry_at(at))) return &entry_at(at);
    }
    return nullptr;
  }

  void edit() const {
    directory_->volume.buffers.edit(*buffer_);
    if (layout().has_checksums()) buffer_->seed_of_entries = directory_->seed();
  }

  void make_empty() const {
    entry_at(0) = {0, static_cast<u16>(layout().block_size)};
    add_tail();
  }
  // False if the last entry needs the room.
  bool add_tail() const {
    edit();
    if (!layout().has_checksums()) return true;
    EntryRecord* last = nullptr;
    for (size_t at = 0; at < layout().block_size; at += last->size) last = &entry_at(at);
    if (last->size < std::max(used_size(*last), size_for(1)) + sizeof(EntriesTail)) return false;
    last->size -= sizeof(EntriesTail);
    tail().mark = EntriesTail::kMark;
    return true;
  }

  // If it does not fit, this gives the largest entry that would.
  std::optional<u16> try_add(std::string_view name, u32 inode, u32 mode) const {
    u16 needed = size_for(name.size()), largest = 0;
    EntryRecord* entry = find([&](const EntryRecord& each) {
      largest = std::max<u16>(largest, each.size - used_size(each));
      return largest >= needed;
    });
    if (!entry) return largest;
    edit();
    u16 used = used_size(*entry), room = entry->size - used;
    if (used > 0) {
      entry->size = used;
      entry = reinterpret_cast<EntryRecord*>(reinterpret_cast<u8*>(entry) + used);
    }
    zero_bytes(entry, needed);
    *entry = {inode, room, static_cast<u8>(name.size()),
              layout().has(kFileTypes) ? type_of(mode) : u8{0}};
    name.copy(text_of(*entry), name.size());
    return {};
  }

 private:
  const Layout& layout() const { return directory_->volume.layout; }
  size_t size() const { return layout().block_size - (has_tail() ? sizeof(EntriesTail) : 0); }
  EntryRecord& entry_at(size_t offset) const { return *buffer_->at<EntryRecord>(offset); }
  EntriesTail& tail() const {
    return *buffer_->at<EntriesTail>(layout().block_size - sizeof(EntriesTail));
  }

  const StoredInode* directory_ = nullptr;
  Buffer* buffer_ = nullptr;
};

Result<Entries::Block> Entries::read(u32 index) {
  constexpr u64 kReadAhead = 16;
  Volume& volume = directory_.volume;
  TRY(directory_.load_extents());
  Extent extent = directory_.contents.lock()->extents.find(index);
  if (!extent.has_data()) return Block();
  bool is_loading = index == room_.size();
  Buffer* buffer =
      TRY(volume.buffers.read(extent.first, is_loading ? std::min(extent.count, kReadAhead) : 1));
  Block block(directory_, buffer);
  if (!buffer->is_verified &&
      (!block.is_sound() || (block.lacks_tail() && !(directory_.flags & InodeRecord::kIndexed)))) {
    return volume.layout.damaged("directory", directory_.number);
  }
  buffer->is_verified = true;
  return block;
}

Result<> Entries::load(Visitor& visitor) {
  Volume& volume = directory_.volume;
  room_.truncate(0), index_blocks_.truncate(0);
  u64 size = directory_.contents.lock()->size, count = volume.layout.blocks_for(size);
  if (count == 0 || size % volume.layout.block_size || count > volume.layout.blocks)
    return volume.layout.damaged("directory", directory_.number);
  for (u32 index = 0; index < count; index++) {
    Block block = TRY(read(index));
    TRY(room_.push_back(0));
    if (block.is_hole()) continue;
    if (block.lacks_tail()) TRY(index_blocks_.push_back(index));
    Result<> visited;
    block.find([&](EntryRecord& entry) {
      room_[index] = std::max<u16>(room_[index], entry.size - used_size(entry));
      std::string_view name = name_of(entry);
      bool has_type = volume.layout.has(kFileTypes) && entry.type < kFormats.size();
      if (entry.inode && name != "." && name != "..")
        visited = visitor.visit(name, entry.inode, has_type ? kFormats[entry.type] : 0, index);
      return !visited;
    });
    TRY(visited);
    volume.buffers.trim(Buffers::kMostClean);
    yield_point();
  }
  is_loaded_ = true;
  return {};
}

// Its blocks must all change at once, since their checksums are of another kind.
Result<> Entries::drop_index() {
  if (!is_loaded_ || !(directory_.flags & InodeRecord::kIndexed)) return {};
  TRY(directory_.volume.make_room(index_blocks_.size() + StoredInode::kCost));
  for (u32 index : index_blocks_) {
    Block block = TRY(read(index));
    if (block.is_hole() || !block.add_tail())
      return directory_.volume.layout.damaged("directory", directory_.number);
  }
  index_blocks_.clear();
  directory_.flags &= ~InodeRecord::kIndexed;
  return directory_.store();
}

Result<Entries::Block> Entries::append() {
  Volume& volume = directory_.volume;
  auto contents = directory_.contents.lock();
  u64 index = room_.size();
  Run run = TRY(volume.space.place(1, contents->extents.goal_for(index)));
  contents->add(volume, {run, index});
  contents->size += volume.layout.block_size;
  grown_size_.store(contents->size, relaxed);
  insist([&] { return room_.push_back(volume.layout.block_size); });
  Block block(directory_, &volume.buffers.replace(run.first));
  block.make_empty();
  return block;
}

Result<> Entries::set_parent(u32 parent) {
  if (directory_.contents.lock()->size == 0) {
    Block block = TRY(append());
    block.try_add(".", directory_.number, S_IFDIR);
    block.try_add("..", parent, S_IFDIR);
    return {};
  }
  Block block = TRY(read(0));
  EntryRecord* entry = block.is_hole()
                           ? nullptr
                           : block.find([](EntryRecord& each) { return name_of(each) == ".."; });
  if (!entry) return directory_.volume.layout.damaged("directory", directory_.number);
  if (std::exchange(entry->inode, parent) != parent) block.edit();
  return {};
}

Result<> Entries::add(std::string_view name, StoredInode& child) {
  for (u32& index = lowest_with_room_;; index++) {
    if (index < room_.size() && room_[index] < size_for(name.size())) continue;
    Block block = TRY(index < room_.size() ? read(index) : append());
    std::optional<u16> largest = block.try_add(name, child.number, child.attributes.mode);
    if (!largest) return child.places = {index, child.places[0]}, Result<>();
    room_[index] = *largest;
  }
}

Result<bool> Entries::remove_from(u32 index, std::string_view name, u32 inode) {
  if (index >= room_.size()) return false;
  Block block = TRY(read(index));
  EntryRecord* previous = nullptr;
  EntryRecord* entry = block.is_hole() ? nullptr : block.find([&](EntryRecord& each) {
    if (each.inode == inode && name_of(each) == name) return true;
    return previous = &each, false;
  });
  if (!entry) return false;
  block.edit();
  entry->inode = 0;
  if (previous) previous->size += entry->size;
  EntryRecord& freed = previous ? *previous : *entry;
  room_[index] = std::max<u16>(room_[index], freed.size - used_size(freed));
  lowest_with_room_ = std::min(lowest_with_room_, index);
  return true;
}

Result<> Entries::remove(std::string_view name, const StoredInode& child) {
  for (u32 index : child.places) {
    if (TRY(remove_from(index, name, child.number))) return {};
  }
  for (u32 index = 0; index < room_.size(); index++, yield_point()) {
    if (TRY(remove_from(index, name, child.number))) return {};
  }
  return directory_.volume.layout.damaged("directory", directory_.number);
}

}  // namespace ext4
