// A path: an inode, the name by which it was reached, and the mount through which that was seen.
#pragma once

#include "fs/vfs/mount.hh"

struct Path {
  static Path of(Mount& mount, Dentry& dentry) { return {&mount, &dentry, &dentry.inode()}; }
  // By its first name, which is a directory's only one.
  static Path of(Mount& mount, Inode& inode) { return {&mount, &inode.dentry, &inode}; }
  static Path root_of(Mount& mount) { return of(mount, mount.root()); }

  bool operator==(const Path& other) const {
    return mount.get() == other.mount.get() && dentry.get() == other.dentry.get();
  }
  bool is_mount_root() const { return dentry.get() == &mount->root(); }
  Refcounted& name_holder() const { return inode->holder_of(*dentry); }

  // `wanted` is a union of kMay bits. EACCES or EROFS, or it would block.
  Result<> permit(const Credentials& who, u32 wanted) const {
    Result<> allowed = inode->permit(who, wanted);
    if (!(wanted & kMayWrite) || inode->is_special()) return allowed;
    if (!allowed && !(mount->flags() & Mount::kSuperblockReadOnly)) return allowed;
    return mount->check_writable();
  }

  // Moves to the root of whatever is mounted here, calling enter(Mount&) on the way.
  Result<> cross_mounts(auto enter);

  Borrowed<Mount> mount;
  Borrowed<Dentry> dentry;
  Borrowed<Inode> inode;
};

// A path that is kept. Taking and dropping one reads nothing that a rename writes.
class PathRef {
 public:
  PathRef() = default;
  explicit PathRef(const Path& path)
      : inode_(path.inode.get()), mount_(path.mount.get()), dentry_(path.dentry.get()) {
    mount_->ref_scalable();
    path.name_holder().ref_scalable();
  }
  PathRef(PathRef&& other) noexcept
      : inode_(std::exchange(other.inode_, nullptr)),
        mount_(other.mount_),
        dentry_(other.dentry_) {}
  PathRef& operator=(PathRef other) noexcept {
    std::swap(inode_, other.inode_), std::swap(mount_, other.mount_);
    std::swap(dentry_, other.dentry_);
    return *this;
  }
  ~PathRef() {
    if (!inode_) return;
    inode_->holder_of(*dentry_).unref_scalable();
    mount_->unref_scalable();
  }

  explicit operator bool() const { return inode_ != nullptr; }
  Path get() const { return {mount_, dentry_, inode_}; }
  // Gives up the references without dropping them.
  Path leak() { return {mount_, dentry_, std::exchange(inode_, nullptr)}; }
  static PathRef adopt(const Path& path) {
    PathRef ref;
    ref.inode_ = path.inode.get(), ref.mount_ = path.mount.get(), ref.dentry_ = path.dentry.get();
    return ref;
  }

 private:
  Inode* inode_ = nullptr;
  Mount* mount_ = nullptr;
  Dentry* dentry_ = nullptr;
};

// A kept path that counts as a writer of its mount, for a change that has safe points.
class [[nodiscard]] WritingPath : Pinned {
 public:
  explicit WritingPath(const Path& path) : path_(path) { path.mount->add_writers(1); }
  ~WritingPath() { path_.get().mount->add_writers(-1); }

 private:
  PathRef path_;
};

// Where a mount is. It never changes: moving a mount makes a new one.
struct Attachment final : Retirable, SlabAllocated<Attachment> {
  Attachment(const Path& point, Mount& mount) : point(point), mount(mount) {}
  ~Attachment() override = default;

  const PathRef point;
  const Ref<Mount> mount;
  std::atomic<Attachment*> next = nullptr;  // on the same dentry
};

// The acquires pair with Mount::attach() and Mount::detach().
Result<> Path::cross_mounts(auto enter) {
  for (Attachment* place = dentry->attachments.load(acquire); place;) {
    if (place->point.get().mount.get() != mount.get()) {
      place = place->next.load(acquire);
      continue;
    }
    TRY(enter(*place->mount));
    *this = root_of(*place->mount);
    place = dentry->attachments.load(acquire);
  }
  return {};
}

// Between a path and the form in which a mapping keeps it.
inline MappedPath to_mapped(const Path& path) { return {path.mount.get(), &path.name_holder()}; }
inline Path from_mapped(MappedPath path, PageSource& source) {
  auto& inode = static_cast<Inode&>(source);
  auto& mount = static_cast<Mount&>(*path.mount);
  if (path.name == &inode) return Path::of(mount, inode);
  return Path::of(mount, static_cast<Dentry&>(static_cast<HardLink&>(*path.name)));
}
