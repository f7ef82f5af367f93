#include "fs/names/open.hh"

#include "fs/names/naming.hh"
#include "fs/vfs/notices.hh"
#include "fs/vfs/regular_file.hh"

namespace {

class PathFile final : public File, public SlabAllocated<PathFile> {
 public:
  explicit PathFile(int flags) : File(flags | O_PATH, LastClose::kUnobserved) {}
};

// The search for programs that run the file has safe points, in which the mount may change.
[[gnu::noinline]] Result<> prepare_text_for_writing(RegularFile& file, Mount& mount) {
  TRY(file.use_as_data());
  return mount.check_writable();
}

// One attempt to open a path.
class Opening : Pinned {
 public:
  static constexpr int kRareFlags = O_PATH | __O_TMPFILE | O_CREAT;

  // `table` is null if the caller wants no descriptor.
  Opening(PathWalk& walk, int flags, u32 mode, FdTable* table)
      : walk_(walk), flags_(flags | O_LARGEFILE), mode_(mode), table_(table) {}

  Result<Ref<File>> run(std::string_view path) {
    if (!are_valid_open_flags(flags_)) return Error(EINVAL);
    return (flags_ & kRareFlags) == O_CREAT ? open_or_create(path) : open_otherwise(path);
  }
  Result<Ref<File>> find_and_open(std::string_view path) {
    return open_existing(TRY(walk_.find(path, follow())));
  }

  Result<Ref<File>> open_found(const Path& path) {
    return flags_ & O_PATH ? open_path_only(path, flags_) : open_existing(path);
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
  InodeAttributes attributes_of_file(Directory& directory) const {
    return attributes_in(directory, who(), S_IFREG | (mode_ & 07777), walk_.context().umask());
  }

  Result<Ref<File>> open_checked(PathRef path) {
    TRY(reserve_descriptor());
    return open_path(std::move(path), flags_);
  }

  Result<Ref<File>> open_existing(const Path& path) {
    Inode& inode = *path.inode;
    u32 wanted = access_for(flags_);
    if (inode.is_directory()) {
      if (wanted & kMayWrite || flags_ & O_CREAT) return Error(EISDIR);
    } else if (flags_ & O_DIRECTORY) {
      return Error(ENOTDIR);
    }
    TRY(path.permit(who(), wanted));
    if (flags_ & O_NOATIME && !inode.owned_by(who())) return Error(EPERM);
    RegularFile* regular = inode.as_regular();
    if (!regular) return open_other(path);

    PathRef kept(path);
    if (wanted & kMayWrite && regular->is_text())
      TRY(prepare_text_for_writing(*regular, *path.mount));
    Ref<File> file = TRY(open_checked(std::move(kept)));
    if (flags_ & O_TRUNC) TRY(resize_file(inode, 0)), file->announce(IN_MODIFY);
    return file;
  }

  Result<Ref<File>> open_other(const Path& path) {
    Inode& inode = *path.inode;
    if (path.mount->flags() & MS_NODEV && (S_ISCHR(inode.mode()) || S_ISBLK(inode.mode())))
      return Error(EACCES);
    if (inode.as_proxy()) return TRY(reserve_descriptor()), inode.open(flags_);
    Ref<File> file = TRY(open_checked(PathRef(path)));
    if (flags_ & O_DIRECT && inode.type() != S_IFBLK) return Error(EINVAL);
    return file;
  }

  // The name comes last, since it cannot be taken back.
  Result<Ref<File>> create(const Leaf& leaf) {
    TRY(check_may_add(who(), leaf));
    Directory& directory = *leaf.directory;
    Ref<Inode> inode = TRY(create_inode_for(directory, attributes_of_file(directory)));
    Ref<File> file = TRY(open_checked(PathRef(Path::of(*leaf.mount, *inode))));
    TRY(directory.add(leaf.name, std::move(inode)));
    file->announce_opening();
    return file;
  }

  Result<Ref<File>> open_or_create(std::string_view path) {
    Leaf leaf = TRY(walk_.find_leaf(path));
    if (leaf.trailing_slash && leaf.is_plain()) return Error(EISDIR);
    bool is_exclusive = flags_ & O_EXCL;
    if (is_exclusive)
      TRY(leaf.is_plain() ? leaf.directory->check_absent(leaf.name) : Error(EEXIST));
    for (;;) {
      Result<Path> found = is_exclusive ? Error(ENOENT) : walk_.resolve(leaf, follow());
      if (found) return open_existing(*found);
      if (found.error() != ENOENT || !leaf.directory || !leaf.is_plain())
        return Error(found.error());
      if (leaf.trailing_slash) return Error(EISDIR);
      Result<Ref<File>> created = create(leaf);
      if (created.error() != EEXIST || is_exclusive) return created;
    }
  }

  [[gnu::noinline]] Result<Ref<File>> open_otherwise(std::string_view path) {
    if (flags_ & O_PATH) return open_path_only(TRY(walk_.find(path, follow())), flags_);
    return flags_ & __O_TMPFILE ? create_temporary(path) : find_and_open(path);
  }

  // As on Linux, the file is named after its number, and has been unlinked from the start.
  Result<Ref<File>> create_temporary(std::string_view path) {
    Leaf leaf = {TRY(walk_.find_directory(path))};
    Directory& directory = *leaf.directory;
    const Superblock::Traits& traits = directory.superblock().traits;
    if (traits.is_synthetic || traits.is_remote) return Error(EOPNOTSUPP);
    TRY(check_may_add(who(), leaf));
    TRY(directory.refuse_if(Inode::kImmutable));
    InodeAttributes attributes = attributes_of_file(directory);
    attributes.links = 0;
    Ref<Inode> inode = TRY(create_inode_for(directory, attributes));
    inode->as_regular()->linkable = !(flags_ & O_EXCL);
    FixedText<24> name;
    name.print("#%lu", inode->number());
    TRY(inode->dentry.set_name(directory, Name(name.view())));
    inode->dentry.mark_unlinked();
    notices::note_child(directory, *inode);
    return open_checked(PathRef(Path::of(*leaf.mount, *inode)));
  }

  PathWalk& walk_;
  const int flags_;
  const u32 mode_;
  FdTable* const table_;
  FdReservation descriptor_;
};

// Apart, so that a plain open keeps its state in registers.
[[gnu::noinline, gnu::flatten]] Result<long> open_slowly(FdTable& table, PathWalk walk,
                                                         std::string_view path, int flags,
                                                         u32 mode) {
  Opening opening(walk, flags, mode, &table);
  return opening.install(opening.run(path));
}

}  // namespace

Result<Ref<File>> open_path(PathRef path, int flags) {
  Ref<File> file = TRY(path.get().inode->open(flags));
  file->set_path(std::move(path));
  TRY(file->finish_opening(flags));
  return file;
}

[[gnu::noinline]] Result<Ref<File>> open_path_only(const Path& path, int flags) {
  if (path.inode->as_proxy()) return Error(ENXIO);
  if (flags & O_DIRECTORY && !path.inode->is_directory()) return Error(ENOTDIR);
  Ref<File> file = TRY(make_ref<PathFile>(flags & (O_DIRECTORY | O_NOFOLLOW)));
  file->set_path(PathRef(path));
  return file;
}

Result<Ref<File>> open_file(PathWalk walk, std::string_view path, int flags, u32 mode) {
  return Opening(walk, flags, mode, nullptr).run(path);
}

Result<long> open_descriptor(FdTable& table, PathWalk& walk, std::string_view path, int flags,
                             u32 mode) {
  if (flags & Opening::kRareFlags) return open_slowly(table, walk, path, flags, mode);
  Opening opening(walk, flags, mode, &table);
  return opening.install(opening.find_and_open(path));
}

[[gnu::flatten]] Result<long> open_found(FdTable& table, PathWalk walk, const Path& path,
                                         int flags) {
  Opening opening(walk, flags, 0, &table);
  return opening.install(opening.open_found(path));
}
