// Inodes for pipes, sockets and the other files that no file system names.
//
// Such a file is made without an inode. It gets an anonymous one when a program first locks it or
// changes its mode, owner or times. As on Linux, both ends of a pipe have the same one, and so do
// all the files that have no number: eventfds, epolls and their kin.
#pragma once

#include "fs/vfs/file.hh"

// What a walk finds at /proc/PID/fd/N for such a file, so that looking makes no anonymous inode.
// It only borrows the file, so nothing may keep it.
class ProxyInode final : public Inode, public SlabAllocated<ProxyInode> {
 public:
  ProxyInode(const InodeAttributes& attributes, File& file)
      : Inode(attributes, Class::kProxy), file_(&file) {}

  File& file() const { return *file_; }
  Result<Ref<File>> open(int flags) override { return file_->reopen(flags); }

 private:
  Borrowed<File> file_;
};

// At boot.
Result<> start_anonymous_inodes();
