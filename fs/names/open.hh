// Opening by path.
#pragma once

#include "fs/fd/fd_table.hh"
#include "fs/memfs/regular_file.hh"
#include "fs/names/path.hh"

inline bool are_valid_open_flags(int flags) {
  if (flags & O_PATH) return true;
  if (flags & O_CREAT && flags & O_DIRECTORY) return false;
  return !(flags & __O_TMPFILE) || (flags & O_DIRECTORY && flags & O_ACCMODE);
}

// As open, with its flags and mode. It may sleep, for a FIFO or a device.
Result<Ref<File>> open_file(PathWalk& walk, std::string_view path, int flags, u32 mode);
// Opens, and installs the file. A call that fails leaves the table unwritten, and one that finds
// no free descriptor has no effect.
Result<long> open_descriptor(FdTable& table, PathWalk& walk, std::string_view path, int flags,
                             u32 mode);
// A file that only remembers a location, as O_PATH makes.
Result<Ref<File>> open_location(const Location& location, int flags = 0);
// A regular file with no name, outside every directory.
Result<Ref<RegularFile>> create_nameless_file(const Credentials& who);
bool is_nameless(const Inode& inode);
