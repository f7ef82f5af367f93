// The most that an ordinary user may ask for, which /proc/sys reports. They are Linux's defaults.
#pragma once

#include "kernel/lib/base.hh"

inline constexpr u32 kMostPipeCapacity = 1 << 20;

// POSIX message queues.
inline constexpr u32 kMostQueues = 256, kUsualQueueLength = 10, kUsualMessageSize = 8192;
