// Names for things that live outside the file system: devices, FIFOs and sockets.
#pragma once

#include "fs/vfs/file.hh"

class SpecialNode final : public Inode, public SlabAllocated<SpecialNode> {
 public:
  SpecialNode(const InodeAttributes& attributes, u32 device) : Inode(attributes), device_(device) {}
  Result<Ref<File>> open(int flags) override;

  // The FIFO's pipe or the bound socket, for kernel/ipc to keep. It counts no reference: whatever
  // it points to holds the node, and clears this before it goes.
  std::atomic<Refcounted*> endpoint = nullptr;
  SpinLock endpoint_lock;

 private:
  Contents describe_contents() const override { return {.represented_device = device_}; }

  const u32 device_;
};

// kernel/ipc defines this. The caller holds a reference to the node, so it may sleep.
Result<Ref<File>> open_fifo(SpecialNode& node, int flags);

// For bind, on behalf of the calling task. EEXIST if the name is taken.
Result<Ref<SpecialNode>> create_socket_node(std::string_view path, Refcounted& endpoint);
// How that would fail, for want of permission or of a free name.
Result<> check_socket_path(std::string_view path);
// For connect and sendto. It checks permission to write, and writes nothing. ECONNREFUSED if the
// path names something else.
Result<Borrowed<SpecialNode>> find_socket_node(std::string_view path);
