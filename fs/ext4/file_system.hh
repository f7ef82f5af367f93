// ext4, behind the memory file system. The file tree in memory serves every call, and is the truth;
// the disk follows it, a commit at a time. docs/design/disk.md explains the whole.
#pragma once

#include "fs/ext4/committer.hh"
#include "fs/ext4/inode_numbers.hh"
#include "fs/ext4/residents.hh"
#include "fs/memfs/superblock.hh"

namespace ext4 {

class FileSystem final : public MemfsSuperblock {
 public:
  static void* operator new(size_t size) noexcept { return allocate_bytes(size); }
  static void operator delete(void* object) { free_object(object); }

  // It has the device to itself.
  explicit FileSystem(block::Device& device);
  static Result<Ref<Mount>> mount(u32 number);

  Result<Ref<Inode>> create_inode(const InodeAttributes& attributes, u32 device,
                                  std::string_view target) override;
  Result<> configure(MountOptions options) override;
  void print_options(TextSink& text) const override;
  Result<> prepare_for(u32 new_flags) override;
  Capacity capacity() override;
  void changed(Inode& inode, Change change) override;
  Result<> change_attributes(Inode& inode, const AttributeChange& change) override;
  Result<> admit_xattr_change(Inode& inode, const XattrChange& change) override;
  Result<> sync() override;
  void leave_store() override;

  // EROFS once a commit has failed.
  Result<> check_healthy() const { return Error(volume.has_failed() ? EROFS : 0); }
  // The blocks that the caller may use.
  static Space::Claim callers_claim();
  // Gets back what removed files and finished writes still hold, until so many blocks could be
  // reserved. ENOSPC if they still cannot. The caller holds no file's mutex.
  Result<> await_space(i64 blocks, Space::Claim claim);

  Volume volume;
  Log log;
  Committer committer{*this};
  Residents residents{*this};
  ListLink<FileSystem> among_mounted, among_evictable;

 private:
  ~FileSystem() override;
  Result<Ref<Mount>> open();
  Result<u32> take_number();
  bool await_releases(auto done);
  Result<> begin_writing();
  Result<> end_writing();
  void dismantle() override;

  InodeNumbers numbers_{volume.inodes};
  Mutex leaving_;
  bool has_device_ = true, is_enrolled_ = false;
};

}  // namespace ext4
