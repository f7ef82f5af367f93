// The hooks through which every change to a file system passes. They keep the timestamps, and tell
// a file system that observes its changes. None sleeps, or writes a line that another core writes.
#pragma once

#include "fs/vfs/mount.hh"

namespace changes {

inline void note(Inode& inode, InodeCounters::Group group, Superblock::Change change) {
  inode.counters.stamp(group, InodeCounters::kChanged);
  if (inode.has_mark(Inode::kObserved)) inode.superblock().changed(inode, change);
}

// A directory has gained or lost a name.
inline void note_entries(Inode& directory) {
  note(directory, InodeCounters::kContents, Superblock::Change::kEntries);
}
// A file's bytes or its size are changing.
inline void note_contents(Inode& file) {
  note(file, InodeCounters::kContents, Superblock::Change::kContents);
}
// An inode's mode, owner, times, links, name or extended attributes have changed.
inline void note_attributes(Inode& inode) {
  note(inode, InodeCounters::kLinks, Superblock::Change::kAttributes);
}

// Whether a mount with these flags wants a read to move the time of access.
bool wants_access_time(Inode& inode, u32 mount_flags);

// The inode is being read through this mount.
inline void note_access(Inode& inode, const Mount& mount) {
  u32 flags = mount.flags() & (Mount::kAccessTimeFlags | Mount::kReadOnly);
  if (!flags || wants_access_time(inode, flags)) [[likely]]
    inode.counters.stamp(InodeCounters::kContents, InodeCounters::kAccessed);
}

}  // namespace changes
