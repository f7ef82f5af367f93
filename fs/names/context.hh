// A task's root, working directory and umask.
#pragma once

#include "fs/vfs/directory.hh"

class FsContext final : public Refcounted, public SlabAllocated<FsContext> {
 public:
  FsContext(Directory& root, Directory& working, u32 umask);
  Result<Ref<FsContext>> copy() const;

  // Borrowed: another thread may replace them.
  Directory& root() const { return *root_.load(acquire); }
  Directory& working_directory() const { return *working_.load(acquire); }
  void set_root(Directory& directory) { replace(root_, directory); }
  void set_working_directory(Directory& directory) { replace(working_, directory); }

  u32 umask() const { return umask_.load(relaxed); }
  u32 exchange_umask(u32 mask) { return umask_.exchange(mask, relaxed); }

 private:
  void expire() override;
  static void replace(std::atomic<Directory*>& place, Directory& directory);

  alignas(kCacheLine) std::atomic<Directory*> root_;
  std::atomic<Directory*> working_;
  std::atomic<u32> umask_;
};
