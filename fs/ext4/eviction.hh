// Frees the inodes that nothing uses, when memory is wanted. Lookups pay nothing for it, since it
// goes by the counts of references that they keep anyway.
//
// First, names that look unused are unloaded, which anchors their inodes. Then each anchored inode
// is reviewed. If the anchor proves to be its only reference, no call can have changed it since the
// review began, so one commit makes it clean, and it goes. A directory follows its children in the
// next round. A wrong guess costs only the reloading of a name.
#pragma once

#include "fs/ext4/residents.hh"

namespace ext4 {

class Eviction : Pinned {
 public:
  // The flusher runs one for each disk between these two.
  static void enrol(FileSystem& file_system);
  static void withdraw(FileSystem& file_system);

  explicit Eviction(FileSystem& file_system);
  void run();

  // For a directory. The second hands over the reference of a name that it has unloaded.
  bool wants(Dentry& name) const;
  void take(Dentry& name);

 private:
  void unload_names();
  void settle_links();
  bool begin_reviews();
  void end_reviews(bool are_stored);
  void drop(Node& node);

  FileSystem& file_system_;
  Residents& residents_;
  bool has_freed_any_ = false;
  // Later links, under review. Nothing leads back to one, so it stays loaded if it is in use.
  std::array<HardLink*, 512> links_{};
  size_t link_count_ = 0;
};

}  // namespace ext4
