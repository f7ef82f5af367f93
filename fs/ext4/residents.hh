// The inodes of one disk that are in memory, and that a name on the disk could lead to: those that
// were loaded, those that have had a name unloaded, and the directories. Files that were made since
// the mount are reached through their names alone, and are not here.
//
// An inode is *anchored* while some of its names are not loaded. That counts one reference, so that
// it is still there when one of them is, however many of the others have been removed.
//
// All calls need the volume's mutex.
#pragma once

#include "fs/ext4/node.hh"
#include "kernel/sched/pacer.hh"

namespace ext4 {

class Residents : Pinned {
 public:
  explicit Residents(FileSystem& file_system) : file_system_(file_system) {}

  // Gives the inode that a name on the disk stands for, which may be here already.
  Result<Ref<Inode>> load(u32 number);
  // One of its names is about to be in its directory, or no longer is.
  void note_loaded_name(Node& node);
  void note_unloaded_name(Node& node);
  // Whether it is among the last few that were asked for. A walk needs those to get anywhere.
  bool is_recent(const Node& node) const;

  // Neither does anything twice.
  void add(Node& node);
  void remove(Node& node);
  // Calls visit(Node&), which may sleep, and may remove that node.
  void for_each(auto visit) {
    Pacer pacer(16);
    for (Node* next = all_.front(); Node* node = next; pacer.step()) {
      next = all_.after(node);
      visit(*node);
    }
  }

  // At an unmount, once the logs are closed: leaves only what the root's names lead to.
  void release_all();

  unsigned loads_since_eviction = 0;

 private:
  static bool precedes(const Node& one, const Node& other) { return one.number < other.number; }
  static unsigned count_recent() { return 32 + 4 * core_count(); }

  FileSystem& file_system_;
  Tree<Node, &Node::among_residents, precedes> all_;
  u64 loads_ = 0;
};

}  // namespace ext4
