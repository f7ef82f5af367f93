// Symbolic links.
#pragma once

#include "fs/vfs/file.hh"

class Link : public Inode {
 public:
  // The path to follow. It is empty for a link that leads straight to its destination(), as those
  // in /proc/PID/fd do.
  virtual std::string_view target() const { return {}; }
  virtual Result<Path> destination() { return Error(ENOENT); }

  Result<Ref<File>> open(int) final { return Error(ELOOP); }

 protected:
  using Inode::Inode;
};

class SymbolicLink : public Link, public SlabAllocated<SymbolicLink> {
 public:
  static Result<Ref<Inode>> create(const InodeAttributes& attributes, std::string_view target);
  std::string_view target() const final { return {target_.data(), target_.size()}; }

 protected:
  SymbolicLink(const InodeAttributes& attributes, HeapArray<char> target)
      : Link(attributes), target_(std::move(target)) {}

 private:
  Contents describe_contents(bool) const override { return {target_.size()}; }

  HeapArray<char> target_;
};
