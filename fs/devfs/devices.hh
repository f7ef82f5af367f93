// Character devices, and their names in /dev.
#pragma once

#include "fs/vfs/file.hh"

// It may sleep.
using OpenDevice = Result<Ref<File>> (*)(u32 device, int flags);

// At boot: `open` serves `count` minor numbers, starting with that of `first`.
void register_driver(u32 first, u32 count, OpenDevice open);
// ENXIO if no driver serves the device.
Result<Ref<File>> open_device(u32 device, int flags);

// `name` is relative to /dev: "tty", or "pts/3". These work before the root is mounted, too, and
// do not sleep.
Result<> add_device_node(std::string_view name, u32 device, u32 permissions, u32 user = 0,
                         u32 group = 0);
Result<Borrowed<Inode>> find_device_node(std::string_view name);
void remove_device_node(std::string_view name);

// The root of /dev. There is one, however often it is mounted.
Directory& device_directory();
// Registers null, zero, full, random and urandom.
void add_memory_devices();
