// A task's root, working directory and umask.
#pragma once

#include "fs/vfs/directory.hh"
#include "fs/vfs/path.hh"

// A path that is known to be a directory's.
struct DirectoryPath {
  // ENOTDIR if it is not.
  static Result<DirectoryPath> of(const Path& path) {
    Directory* directory = as_directory(path.inode.get());
    if (!directory) return Error(ENOTDIR);
    return DirectoryPath{path.mount, directory};
  }
  operator Path() const { return Path::of(*mount, static_cast<Inode&>(*directory)); }
  bool operator==(const DirectoryPath& other) const { return Path(*this) == Path(other); }

  Borrowed<Mount> mount;
  Borrowed<Directory> directory;
};

class FsContext final : public Refcounted, public SlabAllocated<FsContext> {
 public:
  FsContext(DirectoryPath root, DirectoryPath working, u32 umask);
  Result<Ref<FsContext>> copy() const;

  // Another thread may replace them.
  DirectoryPath root() const { return root_.load(); }
  DirectoryPath working_directory() const { return working_.load(); }
  void set_root(DirectoryPath path) { root_.replace(path); }
  void set_working_directory(DirectoryPath path) { working_.replace(path); }

  u32 umask() const { return umask_.load(relaxed); }
  u32 exchange_umask(u32 mask) { return umask_.exchange(mask, relaxed); }

 private:
  // A kept path whose two words change together, under a sequence lock. The version is odd while
  // a writer is at work.
  class SharedPath {
   public:
    explicit SharedPath(DirectoryPath path);
    DirectoryPath load() const {
      DirectoryPath path;
      return try_load(path) ? path : load_again();
    }
    void replace(DirectoryPath path);

   private:
    // The acquires pair with replace().
    bool try_load(DirectoryPath& path) const {
      u32 before = version_.load(acquire) & ~1U;
      path = {mount_.load(acquire), directory_.load(acquire)};
      return __builtin_expect(version_.load(relaxed) == before, 1);
    }
    DirectoryPath load_again() const;

    std::atomic<Mount*> mount_;
    std::atomic<Directory*> directory_;
    std::atomic<u32> version_ = 0;
  };

  void expire() override;

  alignas(kCacheLine) SharedPath root_;
  SharedPath working_;
  std::atomic<u32> umask_;
};
