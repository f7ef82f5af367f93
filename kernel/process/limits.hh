// Resource limits.
#pragma once

#include "fs/fd/fd_table.hh"
#include "kernel/lib/setting.hh"
#include "kernel/task/process.hh"

// The highest that anybody may set RLIMIT_NOFILE.
inline constinit Setting most_descriptors(FdTable::kMaxDescriptors, 64, FdTable::kMaxDescriptors);

// For init, from which every other process inherits them.
void set_default_limits(Process& process);
