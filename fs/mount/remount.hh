// Setting the flags of a mount, and the flags and options of its superblock. Each function takes
// the MS_ bits that mount does, runs under the table's mutex, and may sleep.
#pragma once

#include "fs/vfs/mount.hh"

// For a mount that is not yet attached. It changes the superblock's flags only if no other mount
// shows that.
Result<> configure_new_mount(Mount& mount, u32 flags, MountOptions options);

// These fail with EBUSY if they would take writing away from a file or a mapping that has it.
Result<> remount_alone(Mount& mount, u32 flags);
// Sets the flags in `mask` to `values`, for all of these mounts or none.
Result<> change_mount_flags(Mount& top, bool with_submounts, u32 mask, u32 values);
// Leaves the flags of the mount as they are.
Result<> reconfigure_superblock(Mount& mount, MountOptions options);
Result<> remount_superblock(Mount& mount, u32 flags, MountOptions options);
Result<> make_superblock_read_only(Mount& mount);
