// Turning text into a path. A walk takes no lock and writes nothing, and all that it returns is
// borrowed. It answers "would block" if it meets a name that is not loaded, or a mount that is
// held.
#pragma once

#include <linux/limits.h>

#include "fs/names/context.hh"
#include "fs/vfs/file.hh"

using PathBuffer = std::array<char, PATH_MAX>;

enum class Follow : bool { kNo, kYes };
inline Follow follow_for(int at_flags) {
  return at_flags & AT_SYMLINK_NOFOLLOW ? Follow::kNo : Follow::kYes;
}

// ENOTDIR if the file is not an open directory.
inline Result<DirectoryPath> directory_of(File& file) {
  if (!file.inode()) return Error(ENOTDIR);
  return DirectoryPath::of(*file.path());
}
// The same for one that is to be a working directory or a root, and so must be searchable.
inline Result<DirectoryPath> searchable(Result<DirectoryPath> path, const Credentials& who) {
  TRY(TRY(path).directory->permit(who, kMayExecute));
  return path;
}

inline Error refuse_long_name(const Directory& directory) {
  bool holds_names = !directory.superblock().traits.is_synthetic && !directory.is_removed();
  return Error(holds_names ? ENAMETOOLONG : ENOENT);
}

// As on Linux, a name is found to be too long only when it is looked up.
inline Result<Borrowed<Dentry>> look_up(Directory& directory, const Name& name) {
  Result<Borrowed<Dentry>> found = directory.lookup(name);
  if (found) [[likely]]
    return *found;
  return name.text().size() > Name::kMaxLength ? refuse_long_name(directory) : Error(found.error());
}

// The last component of a path, and the directory in which to look for it.
struct Leaf : DirectoryPath {
  Name name;  // empty if the path is only slashes; it may be too long
  bool trailing_slash = false;

  // Whether an entry could have this name.
  bool is_plain() const { return !name.text().empty() && !name.is_dot() && !name.is_dot_dot(); }
};

class PathWalk {
 public:
  static constexpr unsigned kMaxLinks = 40;

  // Relative paths start at `start`, or at the working directory if there is none.
  PathWalk(const FsContext& context, const Credentials& credentials, DirectoryPath start = {})
      : context_(context), credentials_(credentials), start_(start) {}

  const FsContext& context() const { return context_; }
  const Credentials& credentials() const { return credentials_; }
  // For umount, whose own walk is no use of a mount: see MNT_EXPIRE.
  void leave_mounts_unused() { uses_mounts_ = false; }

  Result<Path> find(std::string_view path, Follow follow = Follow::kYes);
  // It must be searchable.
  Result<DirectoryPath> find_directory(std::string_view path);

  // Walks all but the last component, and checks that its directory may be searched.
  Result<Leaf> find_leaf(std::string_view path);
  // Looks the leaf up. If it is a link to follow, the leaf becomes that of the link's target. So
  // after ENOENT, the leaf is where a new file would go, unless its directory is null.
  Result<Path> resolve(Leaf& leaf, Follow follow);

 private:
  Result<Leaf> walk(DirectoryPath place, std::string_view path);
  struct LinkWalk {
    Result<Leaf> leaf;
    unsigned links_followed;
  };
  // It takes a copy, so that the common path can keep its own walk in registers.
  static LinkWalk walk_link(PathWalk walk, DirectoryPath start, std::string_view path);
  Result<Path> step(DirectoryPath from, const Name& name) const;
  Result<> admit_link(const Mount& mount);

  const FsContext& context_;
  const Credentials& credentials_;
  DirectoryPath start_;
  unsigned links_followed_ = 0;
  bool uses_mounts_ = true;
};
