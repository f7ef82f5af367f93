// A file that is about to be run.
#pragma once

#include "fs/names/walk.hh"
#include "vm/space/address_space.hh"

struct Executable {
  // ENOEXEC if the file ends too soon. It may answer "would block".
  Result<> read(u64 offset, void* to, size_t count) const;
  // A private mapping of it.
  Mapping mapping(u8 protection, u64 first_index) const;

  Ref<File> file;  // as O_PATH opens it; its count is scalable
  u64 size = 0;
  bool readable = false;  // by the caller
  std::optional<u32> set_user, set_group;
  std::optional<FileCapabilities> capabilities;
};

// Looks a program up and checks that it may be executed. `directory` is null for the working
// directory. `flags` are those of execveat. It writes no line that others read, and may have safe
// points.
Result<Executable> find_executable(const FsContext& context, const Credentials& credentials,
                                   Borrowed<File> directory, std::string_view path, int flags);
