// The inode at which /proc/PID/fd/N arrives when the descriptor is a pipe, a socket or the like.
// It only borrows the file, so nothing may keep it.
#pragma once

#include "fs/vfs/file.hh"

class StandIn final : public Inode, public SlabAllocated<StandIn> {
 public:
  StandIn(FileSystem& file_system, File& file, const File::Identity& who)
      : Inode({&file_system, who.mode, who.user, who.group, 1, who.number}, Class::kStandIn),
        file_(&file),
        identity_(who) {}

  File& file() const { return *file_; }
  const File::Identity& identity() const { return identity_; }
  Result<Ref<File>> open(int flags) override { return file_->reopen(flags); }

 private:
  Borrowed<File> file_;
  const File::Identity identity_;
};
