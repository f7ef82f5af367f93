// Making, removing and moving names, with the checks that POSIX asks for. Each looks before it
// locks, so a call that fails writes nothing.
#pragma once

#include "fs/memfs/directory.hh"
#include "fs/names/path.hh"

// The leaf's directory, if the caller may add this name to it. It does not look for the name.
Result<MemfsDirectory*> directory_to_add_to(const Credentials& who, const Leaf& leaf);
// Likewise, but first fails with EEXIST if the name is taken.
Result<MemfsDirectory*> prepare_new_name(const Credentials& who, const Leaf& leaf,
                                         bool for_directory);
// For a new inode in the directory. `mode` has the type.
InodeAttributes attributes_in(Directory& directory, const Credentials& who, u32 mode,
                              u32 umask = 0);

// Makes an inode of the type in `attributes.mode`, which is not that of a link.
Result<Ref<Inode>> make_inode(InodeAttributes attributes, Directory& parent, const Name& name,
                              u32 device = 0);

Result<> create_node(const Credentials& who, const Leaf& leaf, u32 mode, u32 device = 0,
                     u32 umask = 0);
Result<> create_symbolic_link(const Credentials& who, const Leaf& leaf, std::string_view target);
// EAGAIN if `old` has a parent, in which it has lost its name.
Result<> create_hard_link(const Credentials& who, const Leaf& leaf, const Location& old);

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
