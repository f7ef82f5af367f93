// The file systems of /dev and /dev/pts. There is one of each, however often it is mounted, and
// drivers add their nodes to it whether it is mounted or not.
#pragma once

#include "fs/vfs/special_node.hh"

// At boot.
Result<> start_devfs();
// At boot: registers a driver for one character device, and names that in /dev.
void add_device(std::string_view name, u32 device, u32 permissions, OpenDevice open);

// Registers null, zero, full, random and urandom.
void add_memory_devices();
