// The table of mounts. There is one, for all processes.
#pragma once

#include "fs/memfs/directory.hh"

Result<Ref<MemfsDirectory>> create_stored_root(FileSystem& file_system, u32 permissions);
// At boot: makes the empty root of the whole tree.
MemfsDirectory& create_tree();

bool is_file_system_type(std::string_view name);
// `name` is that of the type, `flags` are MS_ bits, and `options` is the data string of mount.
Result<> mount_on(Directory& target, std::string_view name, u32 flags, std::string_view options);
// These take the root of a mount, and fail with EINVAL for any other directory.
Result<> remount(Directory& root, u32 flags);
Result<> unmount(Directory& root);
