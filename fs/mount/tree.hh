// Walking, copying and taking apart a tree of mounts, under the mutex of the tables.
#pragma once

#include "fs/vfs/path.hh"

// A walk stops short of a mount on its starting point, as on "." or "/". This does not.
Path topmost(Path path);

// The mount after this one, in the tree under `top`. Parents come first.
Mount* next_in_tree(Mount* mount, const Mount& top);
// Calls visit(Mount&) for each mount of a tree, or for its top alone, with safe points.
void for_each_in_tree(Mount& top, auto visit, bool with_submounts = true) {
  if (!with_submounts) return visit(top);
  for (Mount* mount = &top; mount; mount = next_in_tree(mount, top), yield_point()) visit(*mount);
}

// Whether the path is `top`, or is reached from there.
bool is_beneath(Path path, const Path& top);

// Takes a tree apart from its leaves up. Each mount lives on while it has users.
void detach_beneath(Mount& top);

// A copy of what is seen at a path, which is attached nowhere. It is taken apart unless kept.
class CopiedTree : Pinned {
 public:
  enum class Extent : u8 { kOneMount, kBindableMounts, kAllMounts };

  ~CopiedTree() {
    if (top_) detach_beneath(*top_);
  }
  // It has safe points. Each of `followers` that is a mount of the tree becomes that mount's copy.
  Result<> copy(const Path& source, Extent extent, std::span<Mount*> followers = {});
  Mount& top() const { return *top_; }
  Ref<Mount> keep() { return std::move(top_); }

 private:
  Ref<Mount> top_;
};

// Whether it shows a mount namespace's inode. In a table that can end, it could keep that alive.
bool keeps_mount_namespace(Inode& inode);
