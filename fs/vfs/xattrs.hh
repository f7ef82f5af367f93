// The extended attributes of one inode.
#pragma once

#include "fs/io/io_buffer.hh"
#include "kernel/cred/capabilities.hh"
#include "kernel/lib/list.hh"
#include "kernel/sync/spinlock.hh"

class Xattrs : Pinned {
 public:
  ~Xattrs();

  // `flags` are XATTR_CREATE and XATTR_REPLACE.
  Result<> set(std::string_view name, HeapArray<u8> value, int flags);
  Result<> remove(std::string_view name);
  // These return the size, and with an empty buffer do only that. ERANGE if it is too small.
  Result<size_t> get(std::string_view name, IoBuffer& to);
  Result<size_t> list(IoBuffer& to, bool with_trusted);

  // What security.capability grants. These write nothing unless the attribute is there.
  std::optional<FileCapabilities> capabilities();
  void drop_capabilities();

 private:
  struct Attribute : SlabAllocated<Attribute> {
    HeapArray<char> name;  // with its terminator
    HeapArray<u8> value;
    ListLink<Attribute> link;
  };
  using All = List<Attribute, &Attribute::link>;
  static Attribute* find(All& all, std::string_view name);

  Guarded<All> all_;
  std::atomic<bool> has_capabilities_ = false;
};
