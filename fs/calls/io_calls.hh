// The parts of the calls that read, write and flush which come after a descriptor is looked up.
#pragma once

#include <linux/fs.h>

#include "kernel/task/task.hh"

inline constexpr i64 kAtPosition = -1;
inline constexpr int kNoAppend = 0x20;  // RWF_NOAPPEND, which is newer than the headers
inline constexpr int kTransferFlags =
    RWF_HIPRI | RWF_DSYNC | RWF_SYNC | RWF_NOWAIT | RWF_APPEND | kNoAppend;

// As preadv2 for kMayRead, and pwritev2 for kMayWrite. The offset is kAtPosition, or is not
// negative.
Result<size_t> transfer_file(Task& task, File& file, u32 access, IoBuffer& buffer, i64 offset,
                             int flags);

bool can_flush(File& file);
Result<long> flush_file(File& file, Inode::Sync what);
Result<long> flush_file_range(File& file, i64 offset, i64 size, unsigned flags);
Result<long> advise_file(File& file, i64 size, int advice);
