// Turning paths into inodes, and back. A walk takes no lock and writes nothing, and all that it
// returns is borrowed.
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
inline Result<Directory*> directory_of(File& file) {
  if (!file.inode() || !file.inode()->is_directory()) return Error(ENOTDIR);
  return static_cast<Directory*>(file.inode());
}

[[gnu::cold]] Error refuse_long_name(Directory& directory);

// As on Linux, a name is found to be too long only when it is looked up.
inline Result<Inode*> look_up(Directory& directory, const Name& name) {
  Result<Borrowed<Inode>> found = directory.lookup(name);
  if (found) return found->get();
  if (name.text().size() > Name::kMaxLength) return refuse_long_name(directory);
  return Error(found.error());
}

// The last component of a path, and the directory in which to look for it.
struct Leaf {
  Directory* directory = nullptr;
  Name name;  // empty if the path is only slashes; it may be too long
  bool trailing_slash = false;

  // Whether an entry could have this name.
  bool is_plain() const { return !name.text().empty() && !name.is_dot() && !name.is_dot_dot(); }
};

class PathWalk {
 public:
  // Relative paths start at `start`, or at the working directory if it is null.
  PathWalk(const FsContext& context, const Credentials& credentials, Directory* start = nullptr)
      : context_(context), credentials_(credentials), start_(start) {}

  const FsContext& context() const { return context_; }
  const Credentials& credentials() const { return credentials_; }

  Result<Location> find(std::string_view path, Follow follow = Follow::kYes);
  // It must be searchable.
  Result<Directory*> find_directory(std::string_view path);
  // Walks all but the last component, and checks that its directory may be searched.
  Result<> find_leaf(std::string_view path, Leaf& leaf);

  // Looks the leaf up. If it is a link to follow, the leaf becomes that of the link's target. So
  // after ENOENT, the leaf is where a new file would go, unless its directory is null.
  Result<Location> resolve(Leaf& leaf, Follow follow);

 private:
  Result<> walk(Directory* directory, std::string_view path, Leaf& leaf);
  Result<> walk_link(Directory& start, std::string_view path, Leaf& leaf);
  Result<Location> step(Directory& directory, const Name& name) const;
  Result<> count_link();

  const FsContext& context_;
  const Credentials& credentials_;
  Directory* start_;
  unsigned links_followed_ = 0;
};

// The name under which the inode was opened, or else any name that it has now, in which case the
// location moves there. Empty if it has none.
std::string_view find_name(Location& location);
// Prints the path as a task with this root would give it, and as /proc/PID/fd shows it.
Result<> print_path(TextSink& text, const Location& given, const Directory& root);
// The path of a directory, built at the end of the buffer. ENOENT if it has been removed.
Result<std::string_view> path_of(Directory& directory, const Directory& root,
                                 std::span<char> buffer);
