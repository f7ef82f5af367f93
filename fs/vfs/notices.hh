// Telling those who watch an inode what happens to it. Events are the IN_ bits of inotify.
//
// An inode that has an audience is marked kWatched. If it is a directory, and the audience cares
// what is done to the files in it, each of those is marked kInWatchedDirectory for good. So a call
// tests one byte of an inode that it has read anyway, and comes here only for those.
//
// Nothing here sleeps, except where it says so. Lock order: turns by address, dentries and
// buckets, an audience's own locks.
#pragma once

#include <linux/inotify.h>

#include "fs/vfs/directory.hh"
#include "fs/vfs/inode_extras.hh"

struct Notice {
  u32 events;
  std::string_view name;        // if it is about a child
  u32 cookie = 0;               // which the two halves of a move share
  bool is_of_unlinked = false;  // it came through an open file that has lost its name
};

// Whoever watches one inode.
class Audience : public Annex {
 public:
  static constexpr auto kSlot = InodeExtras::kAudience;
  // What a directory's audience can learn of its children, beside changes of their names.
  static constexpr u32 kChildEvents = IN_ACCESS | IN_MODIFY | IN_ATTRIB | IN_OPEN | IN_CLOSE;

  bool wants(u32 events) const { return wanted_.load(relaxed) & events; }
  virtual void hear(const Notice& notice) = 0;
  // The inode has lost its last name, so watching it must not keep it alive.
  virtual void let_go() = 0;
  // Ends every watch, after IN_DELETE_SELF or IN_UNMOUNT.
  virtual void disperse(u32 reason) = 0;

 protected:
  std::atomic<u32> wanted_ = 0;

 private:
  friend class NameTurn;
  void inode_ended() final { disperse(IN_DELETE_SELF); }

  alignas(kCacheLine) SpinLock turn_;
};

// Changes to the names of a watched directory take turns, so that they are announced in the order
// in which they happened. Those of a remote directory may sleep, and its server orders them.
class [[nodiscard]] NameTurn : Pinned {
 public:
  explicit NameTurn(Directory& one, Directory* other = nullptr);
  ~NameTurn();

 private:
  std::array<SpinLock*, 2> locks_;
};

namespace notices {

// Whether the inode or the directory that has this name for it is being watched.
bool has_audience(const Dentry& name);
// Tells both.
void announce(Dentry& name, u32 events, bool is_through_open_file = false);
// An open file, which still counts its reference, has been closed.
void announce_close(Dentry& name, bool was_writable);

// For an inode that has just been entered in the directory's table, by whatever means.
void note_child(Directory& directory, Inode& child);
// For a directory whose audience has begun to want kChildEvents. It has safe points.
void mark_children(Directory& directory);

void announce_creation(Directory& directory, Inode& child);
void announce_link(Directory& directory, const Name& name, Inode& child);
void announce_removal(Directory& directory, const Name& name, Dentry& child);
void announce_rename(const Directory::Binding& from, const Directory::Binding& to, bool exchange);

// No mount shows it any more. It has safe points.
void announce_unmount(Superblock& superblock);

}  // namespace notices
