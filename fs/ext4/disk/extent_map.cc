// The set of extents. extent_tree.cc loads and stores it.
#include "fs/ext4/disk/extent_map.hh"

#include "fs/ext4/disk/insist.hh"

namespace ext4 {
namespace {

u64 longest(const Extent& extent) { return ExtentRecord::kLongest - extent.is_unwritten; }

Extent part_from(Extent extent, u64 logical) {
  u64 skipped = logical - extent.logical;
  extent.logical = logical, extent.first += skipped, extent.count -= skipped;
  return extent;
}

}  // namespace

ExtentMap::Node* ExtentMap::last_from(u64 logical) const {
  return nodes_.last_that([logical](const Node& node) { return node.logical <= logical; });
}

Extent ExtentMap::find(u64 logical) const {
  Node* node = last_from(logical);
  if (node && logical < node->logical_end()) return part_from(*node, logical);
  Node* next = after(node);
  return {{0, (next ? next->logical : UINT64_MAX) - logical}, logical};
}

Extent ExtentMap::last_before(u64 logical) const {
  Node* node = last_from(logical - 1);
  return node ? *node : Extent();
}

u64 ExtentMap::goal_for(u64 logical) const {
  Node* node = last_from(logical);
  return node ? node->first + (logical - node->logical) : 0;
}

bool ExtentMap::holds(u64 physical) const {
  for (Node* node = nodes_.front(); node; node = nodes_.after(node)) {
    if (physical - node->first < node->count) return true;
  }
  return false;
}

void ExtentMap::note_change(u64 logical) {
  if (leaves_.empty()) {
    changes_ = 1;
    return;
  }
  Leaf* leaf =
      std::ranges::upper_bound(leaves_.begin() + 1, leaves_.end(), logical, {}, &Leaf::logical);
  changes_ += !std::exchange(leaf[-1].is_changed, true);
}

void ExtentMap::add(const Extent& extent) {
  nodes_.insert(insist([&] { return or_no_memory(new Node(extent)); }));
  extents_++;
  data_blocks_ += extent.count;
}

void ExtentMap::drop(Node& node) {
  nodes_.remove(&node);
  extents_--;
  data_blocks_ -= node.count;
  delete &node;
}

void ExtentMap::join_with_next(Node* node) {
  Node* next = node ? nodes_.after(node) : nullptr;
  if (!next || next->logical != node->logical_end() || next->first != node->end() ||
      next->is_unwritten != node->is_unwritten || node->count + next->count > longest(*node)) {
    return;
  }
  note_change(node->logical);
  note_change(next->logical);
  node->count += std::exchange(next->count, 0);
  drop(*next);
}

void ExtentMap::assign(const Extent& extent) {
  ASSERT(extent.count > 0 && extent.count <= find(extent.logical).count);
  if (Node* old = last_from(extent.logical); old && extent.logical < old->logical_end()) {
    Extent before = *old, after = part_from(before, extent.logical_end());
    before.count = extent.logical - before.logical;
    note_change(old->logical);
    drop(*old);
    if (before.count > 0) add(before);
    if (after.count > 0) add(after), note_change(after.logical);
  }
  if (!extent.first) return;
  for (Extent rest = extent; rest.count > 0;) {
    Extent piece = rest;
    piece.count = std::min(rest.count, longest(rest));
    add(piece);
    note_change(piece.logical);
    join_with_next(last_from(piece.logical));
    if (piece.logical > 0) join_with_next(last_from(piece.logical - 1));
    rest = part_from(rest, piece.logical_end());
  }
}

// A changed leaf may be split, and the new one needs a bitmap and a descriptor. So may any block
// above them.
u64 ExtentMap::cost() const { return changes_ ? 4 * changes_ + upper_blocks_.size() + 8 : 0; }

void ExtentMap::clear() {
  while (Node* node = nodes_.front()) drop(*node);
  leaves_.clear();
  upper_blocks_.clear();
}

}  // namespace ext4
