// Linux's interface, and the parts of it that are newer than the oldest headers Abel builds with.
#pragma once

#include <linux/io_uring.h>

#include "kernel/lib/base.hh"

namespace uring {

inline constexpr u32 kSetupNoSqArray = 1 << 16;  // IORING_SETUP_NO_SQARRAY
inline constexpr u32 kMessagePassesFlags = 2;    // IORING_MSG_RING_FLAGS_PASS
inline constexpr u32 kCancelByUserData = 1 << 4, kCancelByOpcode = 1 << 5;
inline constexpr u8 kOpFtruncate = 55, kOpBind = 56, kOpListen = 57, kOpcodes = 58;

}  // namespace uring
