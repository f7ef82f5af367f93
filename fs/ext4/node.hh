// What joins an inode of the file tree to the same inode on the disk. It outlives the first: when
// that expires, the node goes to the log, and the next commit frees it.
#pragma once

#include "fs/ext4/disk/entries.hh"
#include "fs/vfs/inode.hh"

namespace ext4 {

class FileSystem;

class Node final : public StoredInode, public SlabAllocated<Node> {
 public:
  Node(FileSystem& file_system, u32 number);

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

  // EPERM if chattr has forbidden any change, or any but an addition.
  Result<> check_mutable() const {
    return check_flags(InodeRecord::kImmutable | InodeRecord::kAppendOnly);
  }
  Result<> check_appendable() const { return check_flags(InodeRecord::kImmutable); }

  FileSystem& file_system;
  Entries entries{*this};  // of a directory

  // Under the volume's mutex. While some of its names are in directories that have not been loaded,
  // it counts a reference to its inode.
  u32 unloaded_names = 0;
  bool is_listed = false;
  TreeLink<Node> among_loaded;

  alignas(kCacheLine) std::atomic<bool> is_changed = false;
  std::atomic<u64> commit_of_contents = 0;
  ListLink<Node> among_changed, among_released;

 private:
  Result<> check_flags(u32 forbidding) const {
    return Error(restrictions & forbidding ? EPERM : 0);
  }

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
