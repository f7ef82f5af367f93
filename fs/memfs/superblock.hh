// The memory file system, which programs know as tmpfs: a tree whose only copy is its directories'
// tables of names and its files' pages.
#pragma once

#include "fs/memfs/quota.hh"
#include "fs/vfs/mount.hh"

class MemfsSuperblock : public Superblock, public SlabAllocated<MemfsSuperblock> {
 public:
  static const Traits kTmpfs;

  explicit MemfsSuperblock(const Traits& traits) : Superblock(traits) {}
  // Gives a new superblock its empty root, and returns its first mount.
  Result<Ref<Mount>> start(u32 permissions);

  Result<Ref<Inode>> create_inode(const InodeAttributes& attributes, u32 device,
                                  std::string_view target) override;
  Result<> configure(MountOptions options) override;
  void print_options(TextSink& text) const override;
  Capacity capacity() override;

  // For its files' pages. The first fails if there is no room for one.
  [[nodiscard]] bool charge_page();
  void uncharge_pages(u64 count);
  // How many more pages its files could have now.
  u64 free_pages();
  bool limits_pages() const { return pages_.limit() != Quota::kUnlimited; }

  Quota names;  // as on Linux, the root and each name count against nr_inodes

 protected:
  // What the options say. Each starts as it is now.
  struct Settings {
    u64 pages, names;
    u32 permissions, user, group;
    bool changes_root = false;

    Result<> parse(MountOption option);
  };
  Settings settings() const;
  Result<> apply(const Settings& wanted);
  void dismantle() override;

 private:
  Quota pages_;
};

inline MemfsSuperblock& memfs_of(const Inode& inode) {
  return static_cast<MemfsSuperblock&>(inode.superblock());
}

// A new, empty file system, whose root has these permissions.
Result<Ref<Mount>> mount_memfs(const Superblock::Traits& traits, u32 permissions);
