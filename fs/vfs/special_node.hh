// Names for things that live outside the file system: devices, FIFOs and sockets.
#pragma once

#include "fs/vfs/file.hh"

class SpecialNode : public Inode, public SlabAllocated<SpecialNode> {
 public:
  SpecialNode(const InodeAttributes& attributes, u32 device) : Inode(attributes), device_(device) {}

  Result<Ref<File>> open(int flags) override;

  // The pipes' code sets this. The caller has a reference to the node, so it may sleep.
  static inline Result<Ref<File>> (*open_fifo)(SpecialNode& node, int flags) = nullptr;
  static inline Result<Ref<File>> (*open_block_device)(u32 device, int flags) = nullptr;

  // The FIFO's pipe or the bound socket, for their code to keep. It counts no reference: whatever
  // it points to holds the node, and clears this before it goes.
  std::atomic<Refcounted*> endpoint = nullptr;
  SpinLock endpoint_lock;

 protected:
  Contents describe_contents(bool) const override { return {.represented_device = device_}; }

 private:
  const u32 device_;
};

// It may sleep.
using OpenDevice = Result<Ref<File>> (*)(u32 device, int flags);

// At boot: `open` serves `count` minor numbers of character devices, starting with that of `first`.
void register_driver(u32 first, u32 count, OpenDevice open);
