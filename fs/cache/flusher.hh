// The flusher: a kernel thread that writes dirty pages back about once a second, and empties the
// caches when memory is wanted. It sleeps for good while no file needs it.
#pragma once

#include "kernel/lib/hook.hh"

// A file system calls this when it is mounted, under the mutex of the table of mounts.
Result<> start_flusher();
// There is a file for it to tend. The caller may hold spin locks.
void rouse_flusher();

// For what file systems cache beside pages. The flusher calls them, and they may sleep.
inline HookList<void()> eviction_hooks;
// One that takes long calls this as it goes, so that those who want the memory keep waiting.
void note_eviction_progress();
