// A part of an open file's exact count, which belongs to one table of descriptors.
//
// The last close of a pipe or a socket must take effect at once, so its count cannot move to
// Refcache. Instead a table that passes on such a file again and again counts itself and its
// children in a share, which has one reference to the file. Unrelated families then write only
// their own shares, and the file still sees zero at the last close.
#pragma once

#include "fs/vfs/file.hh"

class FileShare final : public Refcounted, public SlabAllocated<FileShare> {
 public:
  // It takes over a reference to the file.
  FileShare(u64 table_id, File& file)
      : Refcounted(Mode::kEager), table_id_(table_id), file_(file) {}

  bool is_of(u64 table_id, const File& file) const {
    return table_id_ == table_id && &file_ == &file;
  }

 private:
  void expire() override { file_.unref(); }

  const u64 table_id_;
  File& file_;
};
