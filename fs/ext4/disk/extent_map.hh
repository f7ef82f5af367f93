// Where a file's blocks lie. Its user keeps calls apart, and those that change it may sleep.
//
// All the extents are in memory, in one sorted set. The tree on the disk is only a way of storing
// that: each leaf holds the extents that start in a range, and is written again when those change.
// The few blocks above the leaves are built afresh whenever the leaves' keys change.
#pragma once

#include "fs/ext4/disk/buffers.hh"

namespace ext4 {

class Volume;

// Consecutive blocks of a file. They are a hole if `first` is zero.
struct Extent : Run {
  u64 logical = 0;
  bool is_unwritten = false;  // they are the file's, but read as zeros

  u64 logical_end() const { return logical + count; }
  bool has_data() const { return first && !is_unwritten; }
};

class ExtentMap : Pinned {
 public:
  static constexpr u64 kLogicalEnd = UINT32_MAX;
  using Root = decltype(InodeRecord::contents);

  ~ExtentMap() { clear(); }

  // After a failure it is empty.
  Result<> load(Volume& volume, const Root& root, u32 seed);
  // Adds the changed parts of the tree to the open transaction, and fills in the root.
  Result<> store(Volume& volume, Root& root, u32 seed);

  // The extent or the hole that starts at this block.
  Extent find(u64 logical) const;
  // The last that is no hole and starts before this block, or else an empty one.
  Extent last_before(u64 logical) const;
  // The block that would continue the nearest extent before this one, or else zero.
  u64 goal_for(u64 logical) const;
  bool holds(u64 physical) const;
  // With those of its tree.
  u64 blocks() const { return data_blocks_ + leaves_.size() + upper_blocks_.size(); }

  // It lies within one extent or hole, and takes the place of that part. It may be a hole.
  void assign(const Extent& extent);

  // At least the blocks that store() would write, and those of the bitmaps that it would change.
  u64 cost() const;

 private:
  struct Node : Extent, SlabAllocated<Node> {
    explicit Node(const Extent& extent) : Extent(extent) {}
    TreeLink<Node> link;
  };
  struct Leaf {
    u64 logical, block;
    bool is_changed;
  };
  class Loader;
  class Storer;

  static bool precedes(const Node& one, const Node& other) { return one.logical < other.logical; }
  Node* last_from(u64 logical) const;
  Node* after(Node* node) const { return node ? nodes_.after(node) : nodes_.front(); }
  void add(const Extent& extent);
  void drop(Node& node);
  void join_with_next(Node* node);
  void note_change(u64 logical);
  void clear();

  Tree<Node, &Node::link, precedes> nodes_;
  u64 extents_ = 0, data_blocks_ = 0, changes_ = 0;
  Vector<Leaf> leaves_;
  Vector<u64> upper_blocks_;
};

}  // namespace ext4
