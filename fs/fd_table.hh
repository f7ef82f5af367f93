// A table of descriptors.
#pragma once

#include "fs/file.hh"

class FdTable final : public Refcounted {
 public:
  static Result<Ref<FdTable>> create();
  // For fork and unshare.
  Result<Ref<FdTable>> copy() const;
  // For spawn and execve: only what survives an exec. Opening and closing close-on-exec
  // descriptors writes nothing that this reads.
  Result<Ref<FdTable>> copy_inheritable() const;
  void close_on_exec();

  // EBADF if it is not open.
  Result<Borrowed<File>> get(int fd) const;
  // As dup2 does: closes whatever was there. EBADF if `fd` is not below `limit`.
  Result<> install_at(int fd, Ref<File> file, bool close_on_exec, u64 limit);
  Result<> close(int fd);
};
