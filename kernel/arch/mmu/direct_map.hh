// What at_physical() reaches: RAM, and whichever tables and devices have been asked for.
//
// Holes stay unmapped, because a processor may read ahead into any cacheable page, and some answer
// that with a machine check. Only boot, on one core, may add anything new.
#pragma once

#include "kernel/lib/base.hh"

namespace direct_map {

enum class Kind : u8 {
  kMemory,
  kReadOnlyMemory,
  kRegisters,    // uncached
  kFramebuffer,  // uncached, but with writes combined
};

// Pages that are there already stay as they are. False if the processor has no such address, or
// there is no memory for a table.
[[nodiscard]] bool add(u64 start, u64 size, Kind kind);

// Until this call, boot.S's tables show the first 4 GiB, and add() can reach nothing higher. The
// devices that were added by then stay, and other memory must be added again. `new_table` is as
// for paging::kernel_entry(), and a second call replaces it.
void start(u64 (*new_table)());

// Each core does this before it touches a framebuffer through the kernel's own tables.
void enable_write_combining();

}  // namespace direct_map
