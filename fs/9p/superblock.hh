// A folder of the host's, reached by 9P2000.L over virtio. docs/design/caching.md explains
// how it is cached.
//
// Lock order: names' mutexes by address, moving_directory, a node's mutex, the tree's lock.
#pragma once

#include "fs/9p/node.hh"

namespace p9 {

class Share final : public Superblock, public SlabAllocated<Share> {
 public:
  explicit Share(Channel& channel);
  static Result<Ref<Mount>> mount(std::string_view tag);

  // Held while the server is asked about a name, and until the table has the answer.
  Mutex& mutex_for(const Inode& directory, const Name& name) {
    return name_mutexes_[hash_word(name.hash() + directory.number(), kMutexBits)];
  }
  // Directories move here in the order in which they move on the server.
  Mutex moving_directory;
  // For every change to a table of names, to a dentry, and to the nodes' routes and numbers.
  SpinLock tree_lock;
  bool is_dismantled = false;

  // The node for what a name has just led to, with fresh attributes. It may sleep.
  Result<Ref<Inode>> inode_for(Fid& fid, const Inode& parent);
  // These need the lock. A number that is free again may come back as another file's.
  void enter(Node& node);
  void release_number(Node& node);

  Channel& channel;

 private:
  static constexpr unsigned kMutexBits = 6;
  static bool precedes(const Node& one, const Node& other) {
    return one.inode.number() < other.inode.number();
  }

  Node* find(u64 number) const;
  Result<Ref<Inode>> load_inode(Fid& fid);

  Result<Ref<Inode>> create_inode(const InodeAttributes& attributes, u32 device,
                                  std::string_view target) override;
  Result<> configure(MountOptions options) override;
  void print_options(TextSink& text) const override;
  Capacity capacity() override;
  Result<> change_attributes(Inode& inode, const AttributeChange& change) override;
  Result<> sync() override { return CachedFile::write_back_all(this); }
  void dismantle() override;

  std::atomic<bool> writes_back_ = false;
  Tree<Node, &Node::by_number, precedes> nodes_;
  std::array<Mutex, 1 << kMutexBits> name_mutexes_;
};

inline Share& share_of(const Inode& inode) { return static_cast<Share&>(inode.superblock()); }

}  // namespace p9
