// The file systems of /dev and /dev/pts. There is one of each, however often it is mounted, and
// drivers add their nodes to it whether it is mounted or not.
#pragma once

#include "fs/vfs/special_node.hh"

namespace block {
class Device;
}

// At boot.
Result<> start_devfs();
// At boot: registers a driver for one character device, and names that in /dev.
void add_device(std::string_view name, u32 device, u32 permissions, OpenDevice open);

// At boot: only names it.
Result<> add_node(std::string_view name, u32 mode, u32 device = 0);

// Registers null, zero, full, random and urandom.
void add_memory_devices();
// Names each disk and partition.
Result<> add_block_devices();
// ENXIO if no disk or partition has this number.
Result<block::Device*> find_block_device(u32 number);
// The text of /proc/partitions.
void print_partitions(TextSink& text);
