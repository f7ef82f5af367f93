// What joins an inode of the file tree to the same inode on the disk. It outlives the first: when
// that expires, the node goes to the log, and the next commit frees it.
#pragma once

#include "fs/ext4/disk/entries.hh"
#include "fs/ext4/xattrs.hh"
#include "fs/vfs/inode.hh"

namespace ext4 {

class FileSystem;

class Node final : public StoredInode, public SlabAllocated<Node> {
 public:
  Node(FileSystem& file_system, u32 number);
  ~Node() { xattrs.give_back_block(*this); }

  // For the constructor and the expiry of its inode.
  void attach(Inode& inode) { inode_.store(&inode, release); }  // pairs with inode()
  void detach();
  Borrowed<Inode> inode() const { return inode_.load(acquire); }

  // Its attributes have changed. Only the first change since a commit writes anything.
  void note_change();
  // The same for its size, its blocks or its existence, which fdatasync has to wait for.
  void note_change_of_contents();
  // For the committer: takes the attributes from the file tree. True if they have changed.
  bool refresh();
  // It may sleep, for the volume's mutex.
  Result<> require_extents();

  FileSystem& file_system;
  Entries entries{*this};  // of a directory
  int coming_names = 0;    // what the commit that is being made has yet to add to its names

  XattrPlaces xattrs;

  // For Residents, under the volume's mutex.
  u32 unloaded_names = 0;
  bool is_resident = false;
  bool is_leaving = false;    // an eviction has its inode under review
  bool is_forgotten = false;  // no log or list can have it, so it goes as soon as its inode does
  u64 last_load = 0;
  TreeLink<Node> among_residents;

  alignas(kCacheLine) std::atomic<bool> is_changed = false;
  std::atomic<u64> commit_of_contents = 0;
  ListLink<Node> among_changed, among_released;

 private:
  std::atomic<Inode*> inode_ = nullptr;
};

// An inode of the file tree that has a node.
template <class Base>
class WithNode : public Base {
 public:
  Node& node;

 protected:
  template <class... Arguments>
  explicit WithNode(Node& node, Arguments&&... arguments)
      : Base(std::forward<Arguments>(arguments)...), node(node) {
    node.attach(*this);
  }
  void expire() override { node.detach(); }
};

Node& node_of(Inode& inode);
// Makes the inode that a node's attributes describe. It takes the node over, even if it fails.
Result<Ref<Inode>> make_inode(Node& node, u32 links);

}  // namespace ext4
