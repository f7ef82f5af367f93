// The settings of /proc/sys/fs/inotify.
#pragma once

#include "kernel/lib/setting.hh"

// The second and third count for each user. The first binds the instances that are made after it
// is set.
inline constinit Setting most_queued_events(16384, 0, INT32_MAX);
inline constinit Setting most_inotify_instances(128, 0, INT32_MAX);
inline constinit Setting most_watches(0, 0, INT32_MAX);
// At boot. As on Linux, the last starts in proportion to memory.
void size_watch_limit();
