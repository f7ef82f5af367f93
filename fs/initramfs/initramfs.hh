// Unpacking the boot archive: cpio in the "newc" format, perhaps several one after another.
#pragma once

#include "fs/names/context.hh"

// A damaged archive panics. `consumed(n)` is told that the first n bytes are no longer needed.
void unpack_initramfs(const FsContext& context, std::span<const u8> archive,
                      void (*consumed)(size_t));
