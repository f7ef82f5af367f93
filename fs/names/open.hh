// Opening by path.
#pragma once

#include "fs/fd/fd_table.hh"
#include "fs/names/walk.hh"

inline bool are_valid_open_flags(int flags) {
  if (flags & O_PATH) return true;
  if (flags & O_CREAT && flags & O_DIRECTORY) return false;
  return !(flags & __O_TMPFILE) || (flags & O_DIRECTORY && flags & O_ACCMODE);
}

// As open, with its flags and mode. It may sleep, for a FIFO, a device or a truncation.
Result<Ref<File>> open_file(PathWalk walk, std::string_view path, int flags, u32 mode);
// Opens, and installs the file. A call that fails leaves the table unwritten, and one that finds
// no free descriptor has no effect.
Result<long> open_descriptor(FdTable& table, PathWalk& walk, std::string_view path, int flags,
                             u32 mode);
// The same for what has been found already. It creates nothing, and walks nowhere.
Result<long> open_found(FdTable& table, PathWalk walk, const Path& path, int flags);

// Opens what has been found already, and checks no permissions. It may sleep.
Result<Ref<File>> open_path(PathRef path, int flags);
// A file that only remembers a path, as O_PATH makes.
Result<Ref<File>> open_path_only(const Path& path, int flags = 0);
