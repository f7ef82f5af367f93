// The text of /proc/PID/mounts and /proc/PID/mountinfo. Each lists the mounts that can be reached
// from this root, and may sleep.
#pragma once

#include "fs/vfs/path.hh"

Result<> print_mounts(TextSink& text, const Credentials& who, const PathRef& root);
Result<> print_mount_details(TextSink& text, const Credentials& who, const PathRef& root);
