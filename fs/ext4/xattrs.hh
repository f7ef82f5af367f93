// What a node knows of its extended attributes. The file tree has the attributes themselves, as on
// tmpfs. Each has its place, in the inode's record or else in its block, from the moment at which
// it is set. So a call learns at once that there is no room, and a commit cannot find none.
#pragma once

#include "fs/vfs/xattrs.hh"

namespace ext4 {

class Node;

class XattrPlaces {
 public:
  enum Place : u8 { kRecord = 1, kBlock = 2 };

  // For a node that the disk does not have yet.
  void begin_new(const Node& node);
  // With the attributes locked: finds the new one a place, and reserves a block if that needs one.
  Result<> admit(Node& node, const XattrChange& change);

  // These need the volume's mutex. The first gives the node's inode its attributes.
  Result<> load(Node& node, Inode& inode);
  bool has_changes() const { return changed_.load(relaxed) != 0; }
  // The node is on the disk. It may commit.
  Result<> store(Node& node) { return has_changes() ? store_changes(node) : Result<>(); }
  void give_back_block(Node& node);

 private:
  Result<> reserve_block(Node& node, const XattrChange& change);
  Result<> store_changes(Node& node);

  u16 bytes_in_record_ = 0;
  // Under the attributes' lock.
  std::atomic<u8> changed_ = 0;  // a union of places
  bool owns_block_ = false, has_reserved_block_ = false;
};

}  // namespace ext4
