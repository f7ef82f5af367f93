// Making, removing and moving names, with the checks that POSIX asks for. Each looks before it
// locks, so a call that fails writes nothing.
#pragma once

#include "fs/names/walk.hh"

// Whether the caller may add this name to its directory. It does not look for the name.
Result<> check_may_add(const Credentials& who, const Leaf& leaf);
// Likewise, but first fails with EEXIST if the name is taken.
Result<> check_new_name(const Credentials& who, const Leaf& leaf, bool for_directory);

// For a new inode in the directory. `mode` has the type.
InodeAttributes attributes_in(Directory& directory, const Credentials& who, u32 mode,
                              u32 umask = 0);
// Makes that inode, with the access control lists that it inherits. It has no name yet.
Result<Ref<Inode>> create_inode_for(Directory& directory, const InodeAttributes& attributes,
                                    u32 device = 0, std::string_view target = {});

Result<> create_node(const Credentials& who, const Leaf& leaf, u32 mode, u32 device = 0,
                     u32 umask = 0);
Result<> create_symbolic_link(const Credentials& who, const Leaf& leaf, std::string_view target);
Result<> create_hard_link(const Credentials& who, const Leaf& leaf, const Path& old);
// The same, after check_new_name(). If `old` was found under a leaf, this fails with EAGAIN once it
// has lost that name.
Result<> add_hard_link(const Leaf& leaf, const Path& old, const Leaf* old_leaf);

// Repeats an attempt for as long as it finds that a name changed under it.
Result<> until_settled(auto attempt) {
  for (;;) {
    if (Result<> result = attempt(); result.error() != EAGAIN) return result;
  }
}

Result<> remove_file(const Credentials& who, const Leaf& leaf);
Result<> remove_directory(const Credentials& who, const Leaf& leaf);
// `flags` are those of renameat2.
Result<> rename_leaf(const Credentials& who, const Leaf& from, const Leaf& to, unsigned flags);
