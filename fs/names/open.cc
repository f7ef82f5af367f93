#include "fs/names/open.hh"

#include <linux/magic.h>
#include <linux/mount.h>

#include "fs/memfs/open_regular_file.hh"
#include "fs/names/naming.hh"

namespace {

class PathFile final : public File, public SlabAllocated<PathFile> {
 public:
  explicit PathFile(int flags) : File(flags | O_PATH, LastClose::kUnobserved) {}
};

FileSystem nameless_files = {"tmpfs", TMPFS_MAGIC, device_number(0, 2)};

// It may sleep.
[[gnu::noinline]] Result<Ref<File>> open_special(Location location, int flags) {
  Inode& inode = *location.inode;
  if (inode.is_stand_in()) return inode.open(flags);
  Ref<Inode> held(inode);
  Ref<Inode> held_parent(location.parent ? *location.parent : inode);
  Ref<File> file = TRY(inode.open(flags));
  file->set_location(location);
  if (flags & O_DIRECT) return Error(EINVAL);
  return file;
}

// One attempt to open a path.
class Opening : Pinned {
 public:
  // `table` is null if the caller wants no descriptor.
  Opening(PathWalk& walk, int flags, u32 mode, FdTable* table)
      : walk_(walk), flags_(flags | O_LARGEFILE), mode_(mode), table_(table) {}

  Result<Ref<File>> run(std::string_view path) {
    if (!are_valid_open_flags(flags_)) return Error(EINVAL);
    if (flags_ & O_PATH) return open_location(TRY(walk_.find(path, follow())), flags_);
    if (flags_ & __O_TMPFILE) return create_temporary(path);
    if (flags_ & O_CREAT) return open_or_create(path);
    return run_plainly(path);
  }
  static constexpr int kUnplainFlags = O_PATH | __O_TMPFILE | O_CREAT;
  Result<Ref<File>> run_plainly(std::string_view path) {
    return open_existing(TRY(walk_.find(path, follow())));
  }

  Result<long> install(Result<Ref<File>> opened) {
    Ref<File> file = TRY(std::move(opened));
    TRY(reserve_descriptor());
    return descriptor_.install(std::move(file));
  }

 private:
  // This comes as late as it can, but before anything that cannot be undone.
  Result<> reserve_descriptor() {
    if (table_ && !descriptor_) descriptor_ = TRY(table_->reserve(flags_));
    return {};
  }

  const Credentials& who() const { return walk_.credentials(); }
  Follow follow() const { return flags_ & O_NOFOLLOW ? Follow::kNo : Follow::kYes; }

  InodeAttributes birth_of_file(Directory& directory) const {
    return attributes_in(directory, who(), S_IFREG | (mode_ & 07777), walk_.context().umask());
  }

  Result<Ref<File>> open_regular(const Location& location) {
    TRY(reserve_descriptor());
    Ref<File> file = TRY(make_ref<OpenRegularFile>(flags_));
    file->set_location(location);
    return file;
  }

  Result<Ref<File>> open_other(const Location& location) {
    Inode& inode = *location.inode;
    if (inode.type() == S_IFCHR && inode.file_system().flags.load(relaxed) & MS_NODEV) {
      return Error(EACCES);
    }
    TRY(reserve_descriptor());
    return open_special(location, flags_);
  }

  Result<Ref<File>> open_existing(const Location& location) {
    Inode& inode = *location.inode;
    u32 wanted = access_for(flags_);
    if (inode.is_directory()) {
      if (wanted & kMayWrite || flags_ & O_CREAT) return Error(EISDIR);
    } else if (flags_ & O_DIRECTORY) {
      return Error(ENOTDIR);
    }
    TRY(inode.permit(who(), wanted));
    if (flags_ & O_NOATIME && !inode.owned_by(who())) return Error(EPERM);
    if (!inode.as_regular()) return open_other(location);
    if (wanted & kMayWrite) TRY(inode.as_regular()->use_as_data());

    Ref<File> file = TRY(open_regular(location));
    if (flags_ & O_TRUNC) TRY(resize_file(inode, 0));
    return file;
  }

  Result<Ref<File>> create(const Leaf& leaf) {
    MemfsDirectory& directory = *TRY(directory_to_add_to(who(), leaf));
    Ref<Inode> inode = TRY(make_ref<RegularFile>(birth_of_file(directory)));
    Ref<File> file = TRY(open_regular({inode.get(), &directory, leaf.name.hash()}));
    TRY(directory.add(leaf.name, std::move(inode)));
    return file;
  }

  [[gnu::noinline, gnu::flatten]] Result<Ref<File>> open_or_create(std::string_view path) {
    Leaf leaf;
    TRY(walk_.find_leaf(path, leaf));
    if (leaf.trailing_slash && leaf.is_plain()) return Error(EISDIR);
    if (flags_ & O_EXCL) {
      if (!leaf.is_plain() || leaf.directory->contains(leaf.name)) return Error(EEXIST);
      return create(leaf);
    }
    for (;;) {
      Result<Location> found = walk_.resolve(leaf, follow());
      if (found) return open_existing(*found);
      if (found.error() != ENOENT || !leaf.directory) return Error(found.error());
      if (leaf.trailing_slash) return Error(EISDIR);
      Result<Ref<File>> created = create(leaf);
      if (created.error() != EEXIST) return created;
    }
  }

  [[gnu::noinline]] Result<Ref<File>> create_temporary(std::string_view path) {
    Leaf leaf = {TRY(walk_.find_directory(path))};
    if (!leaf.directory->as_stored()) return Error(EOPNOTSUPP);
    MemfsDirectory& directory = *TRY(directory_to_add_to(who(), leaf));
    InodeAttributes attributes = birth_of_file(directory);
    attributes.links = 0;
    Ref<RegularFile> inode = TRY(make_ref<RegularFile>(attributes));
    inode->linkable = !(flags_ & O_EXCL);
    return open_regular({inode.get(), &directory});
  }

  PathWalk& walk_;
  const int flags_;
  const u32 mode_;
  FdTable* const table_;
  FdReservation descriptor_;
};

// Apart, so that a plain open keeps its state in registers.
[[gnu::noinline]] Result<long> open_unplainly(FdTable& table, PathWalk walk, std::string_view path,
                                              int flags, u32 mode) {
  Opening opening(walk, flags, mode, &table);
  return opening.install(opening.run(path));
}

}  // namespace

[[gnu::noinline]] Result<Ref<File>> open_location(const Location& location, int flags) {
  if (location.inode->is_stand_in()) return Error(ENXIO);
  if (flags & O_DIRECTORY && !location.inode->is_directory()) return Error(ENOTDIR);
  Ref<File> file = TRY(make_ref<PathFile>(flags & (O_DIRECTORY | O_NOFOLLOW)));
  file->set_location(location);
  return file;
}

Result<Ref<File>> open_file(PathWalk& walk, std::string_view path, int flags, u32 mode) {
  return Opening(walk, flags, mode, nullptr).run(path);
}

Result<long> open_descriptor(FdTable& table, PathWalk& walk, std::string_view path, int flags,
                             u32 mode) {
  if (flags & Opening::kUnplainFlags) return open_unplainly(table, walk, path, flags, mode);
  Opening opening(walk, flags, mode, &table);
  return opening.install(opening.run_plainly(path));
}

Result<Ref<RegularFile>> create_nameless_file(const Credentials& who) {
  Ref<RegularFile> file = TRY(make_ref<RegularFile>(
      InodeAttributes{&nameless_files, S_IFREG | 0777, who.user.fs, who.group.fs, 0}));
  file->use = Use::kObject;
  return file;
}

bool is_nameless(const Inode& inode) { return &inode.file_system() == &nameless_files; }
