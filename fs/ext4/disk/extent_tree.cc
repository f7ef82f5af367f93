// A file's extents as a tree on the disk.
#include "fs/ext4/disk/insist.hh"
#include "fs/ext4/disk/volume.hh"

namespace ext4 {
namespace {

constexpr size_t kEntrySize = sizeof(ExtentHeader);
constexpr u16 capacity_of(size_t node_size) { return node_size / kEntrySize - 1; }
constexpr u16 kRootCapacity = capacity_of(sizeof(ExtentMap::Root));

template <class Entry>
Entry* entries_of(const ExtentHeader& header) {
  return reinterpret_cast<Entry*>(const_cast<ExtentHeader*>(&header) + 1);
}

// It follows the last entry that there is room for.
u32& stored_checksum(const ExtentHeader& header) {
  return *reinterpret_cast<u32*>(entries_of<IndexRecord>(header) + header.capacity);
}
u32 checksum_of(const ExtentHeader& header, u32 seed) {
  return checksum(seed, {bytes_of(header).data(), (header.capacity + 1) * kEntrySize});
}

}  // namespace

class ExtentMap::Loader {
 public:
  Loader(ExtentMap& map, Volume& volume, u32 seed) : map_(map), volume_(volume), seed_(seed) {}

  Result<> load_root(const Root& root) {
    constexpr u16 kDeepest = 5;
    const auto& header = *reinterpret_cast<const ExtentHeader*>(root.data());
    if (!is_sound(header, kRootCapacity) || header.depth > kDeepest) return Error(EUCLEAN);
    return load_entries(header);
  }

 private:
  static bool is_sound(const ExtentHeader& header, u16 capacity) {
    return header.magic == ExtentHeader::kMagic && header.entries <= header.capacity &&
           header.capacity <= capacity;
  }

  Result<> load_entries(const ExtentHeader& header) {
    for (unsigned index = 0; index < header.entries; index++) {
      TRY(header.depth == 0 ? load_extent(entries_of<ExtentRecord>(header)[index])
                            : load_child(entries_of<IndexRecord>(header)[index], header.depth - 1));
    }
    return {};
  }

  // Extents must ascend, so no block of the tree can be reached twice.
  Result<> load_extent(const ExtentRecord& record) {
    bool is_unwritten = record.length > ExtentRecord::kLongest;
    Extent extent = {{join(record.first_low, u32{record.first_high}),
                      record.length - (is_unwritten ? u64{ExtentRecord::kLongest} : 0)},
                     record.logical,
                     is_unwritten};
    if (extent.count == 0 || extent.logical < end_ || extent.logical_end() > kLogicalEnd ||
        !volume_.layout.may_belong_to_file(extent)) {
      return Error(EUCLEAN);
    }
    map_.nodes_.insert(TRY(or_no_memory(new Node(extent))));
    map_.extents_++;
    map_.data_blocks_ += extent.count;
    end_ = extent.logical_end();
    return {};
  }

  Result<> load_child(const IndexRecord& record, u16 depth) {
    const Layout& layout = volume_.layout;
    u64 block = join(record.child_low, u32{record.child_high});
    if (!layout.may_belong_to_file({block, 1})) return Error(EUCLEAN);
    const auto& header = *TRY(volume_.buffers.read(block))->at<ExtentHeader>();
    if (!is_sound(header, capacity_of(layout.block_size)) || header.depth != depth ||
        header.entries == 0 ||
        (layout.has_checksums() && stored_checksum(header) != checksum_of(header, seed_))) {
      return Error(EUCLEAN);
    }
    TRY(depth > 0
            ? map_.upper_blocks_.push_back(block)
            : map_.leaves_.push_back({entries_of<ExtentRecord>(header)->logical, block, false}));
    yield_point();
    return load_entries(header);
  }

  ExtentMap& map_;
  Volume& volume_;
  const u32 seed_;
  u64 end_ = 0;
};

Result<> ExtentMap::load(Volume& volume, const Root& root, u32 seed) {
  Result<> loaded = Loader(*this, volume, seed).load_root(root);
  if (!loaded) clear();
  return loaded;
}

class ExtentMap::Storer {
 public:
  Storer(ExtentMap& map, Volume& volume, u32 seed)
      : map_(map), volume_(volume), seed_(seed), capacity_(capacity_of(volume.layout.block_size)) {}

  Result<> store(Root& root) {
    auto& header = *reinterpret_cast<ExtentHeader*>(root.data());
    auto begin_root = [&](u16 depth) {
      root = {};
      header = {ExtentHeader::kMagic, 0, kRootCapacity, depth};
    };
    if (map_.extents_ <= kRootCapacity) {
      begin_root(0);
      fill_leaf(header, map_.nodes_.front(), kLogicalEnd);
      for (const Leaf& leaf : map_.leaves_) TRY(volume_.free_metadata({leaf.block, 1}));
      map_.leaves_.clear();
      return free_upper_blocks(0);
    }

    if (map_.leaves_.empty()) insist([&] { return map_.leaves_.push_back({0, 0, true}); });
    for (size_t index = 0; index < map_.leaves_.size();)
      index = map_.leaves_[index].is_changed ? TRY(store_leaf(index)) : index + 1;
    if (!have_keys_changed_) return {};

    Vector<Leaf> level;
    std::span<const Leaf> children = map_.leaves_;
    u16 depth = 1;
    insist([&] { return level.reserve(children.size() / capacity_ + 1); });
    for (; children.size() > kRootCapacity; depth++)
      children = TRY(store_level(children, level.begin(), depth));
    begin_root(depth);
    fill_index(header, children);
    return free_upper_blocks(upper_blocks_used_);
  }

 private:
  // Returns the first that it left out.
  Node* fill_leaf(ExtentHeader& header, Node* node, u64 end) const {
    for (; node && node->logical < end && header.entries < header.capacity;
         node = map_.after(node)) {
      entries_of<ExtentRecord>(header)[header.entries++] = {
          static_cast<u32>(node->logical),
          static_cast<u16>(node->count + (node->is_unwritten ? ExtentRecord::kLongest : 0)),
          static_cast<u16>(node->first >> 32), static_cast<u32>(node->first)};
    }
    return node;
  }

  static void fill_index(ExtentHeader& header, std::span<const Leaf> children) {
    for (const Leaf& child : children) {
      entries_of<IndexRecord>(header)[header.entries++] = {static_cast<u32>(child.logical),
                                                           static_cast<u32>(child.block),
                                                           static_cast<u16>(child.block >> 32)};
    }
  }

  void write_node(u64 block, u16 depth, auto fill) const {
    auto& header = *volume_.buffers.replace(block).at<ExtentHeader>();
    header = {ExtentHeader::kMagic, 0, capacity_, depth};
    fill(header);
    stored_checksum(header) = checksum_of(header, seed_);
  }

  // Returns the index of the leaf to go on with. One that overflows gives its upper half to a new
  // leaf, or if it is the last, only what does not fit.
  Result<size_t> store_leaf(size_t index) {
    Vector<Leaf>& leaves = map_.leaves_;
    bool is_last = index + 1 == leaves.size();
    u64 start = index > 0 ? leaves[index].logical : 0;
    u64 end = is_last ? kLogicalEnd : leaves[index + 1].logical;
    Node* first = map_.after(start > 0 ? map_.last_from(start - 1) : nullptr);
    if (!first || first->logical >= end) {
      if (leaves[index].block) TRY(volume_.free_metadata({leaves[index].block, 1}));
      leaves.erase(index);
      have_keys_changed_ = true;
      return index;
    }

    Node *beyond = first, *middle = first;
    for (unsigned count = 0; beyond && beyond->logical < end && count < capacity_; count++) {
      beyond = map_.after(beyond);
      if (count == capacity_ / 2U) middle = beyond;
    }
    if (beyond && beyond->logical < end) {
      end = (is_last ? beyond : middle)->logical;
      insist([&] { return leaves.insert(index + 1, {end, 0, true}); });
    }

    Leaf& leaf = leaves[index];
    have_keys_changed_ |= !leaf.block || leaf.logical != first->logical;
    leaf = {first->logical, leaf.block ?: TRY(volume_.allocate_metadata(0)), false};
    write_node(leaf.block, 0, [&](ExtentHeader& header) { fill_leaf(header, first, end); });
    return index + 1;
  }

  // `parents` may be where the children are.
  Result<std::span<const Leaf>> store_level(std::span<const Leaf> children, Leaf* parents,
                                            u16 depth) {
    size_t count = 0;
    while (!children.empty()) {
      if (upper_blocks_used_ == map_.upper_blocks_.size()) {
        u64 block = TRY(volume_.allocate_metadata(0));
        insist([&] { return map_.upper_blocks_.push_back(block); });
      }
      Leaf parent = {children.front().logical, map_.upper_blocks_[upper_blocks_used_++], false};
      std::span own = children.first(std::min<size_t>(children.size(), capacity_));
      write_node(parent.block, depth, [&](ExtentHeader& header) { fill_index(header, own); });
      parents[count++] = parent;
      children = children.subspan(own.size());
    }
    return std::span<const Leaf>(parents, count);
  }

  Result<> free_upper_blocks(size_t kept) const {
    for (u64 block : std::span(map_.upper_blocks_).subspan(kept))
      TRY(volume_.free_metadata({block, 1}));
    map_.upper_blocks_.truncate(kept);
    return {};
  }

  ExtentMap& map_;
  Volume& volume_;
  const u32 seed_;
  const u16 capacity_;
  bool have_keys_changed_ = false;
  size_t upper_blocks_used_ = 0;
};

Result<> ExtentMap::store(Volume& volume, Root& root, u32 seed) {
  TRY(Storer(*this, volume, seed).store(root));
  changes_ = 0;
  return {};
}

}  // namespace ext4
