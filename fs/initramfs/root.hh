// Building the tree of files that init starts in.
#pragma once

#include "fs/names/context.hh"

// Makes the root, unpacks the archive into it, and mounts /dev, /proc and /sys. Returns init's
// context. A damaged archive panics, with a message that says what is wrong with the initramfs.
// `consumed(n)` is told now and then that the first n bytes are no longer needed.
Result<Ref<FsContext>> mount_root(std::span<const u8> initramfs, void (*consumed)(size_t));
