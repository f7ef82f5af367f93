// Filling a ring's tables of files and buffers from a program's arrays.
#pragma once

#include "kernel/uring/ring.hh"

namespace uring {

enum class ResourceKind : u8 { kFile, kBuffer };

// With no `data`, every slot starts empty. If it fails, there is no table.
Result<> create_table(Task& task, Ring& ring, ResourceKind kind,
                      const io_uring_rsrc_register& given);
// These return how many slots they have changed, unless the first fails.
Result<long> update_table(Task& task, Ring& ring, ResourceKind kind,
                          const io_uring_rsrc_update2& given);
// Each file gets a free slot, whose index replaces its descriptor in the array.
Result<long> add_files(Task& task, Ring& ring, UserInOut<int> numbers, u32 count);

}  // namespace uring
