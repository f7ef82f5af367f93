// Files of memory that are in no directory: memfds, and the pages of shared anonymous mappings.
#pragma once

#include "fs/memfs/file.hh"
#include "fs/vfs/file.hh"

// At boot.
Result<> start_shmem();

// It is the caller's, and empty. /proc shows it as "/NAME (deleted)".
Result<Ref<MemfsFile>> create_shmem_file(std::string_view name);
Path shmem_path(MemfsFile& file);
bool is_shmem_file(const Inode& inode);

// One that is so many bytes of zeros. Programs know it by the name that Linux gives it. If it dies
// with its mappings, it counts as their programs' own, Use::kProgram.
Result<Ref<MemfsFile>> create_shared_zeros(u64 bytes, Use use);
// Makes such a file for a mapping, and fills in its path. The reference is to its source.
Result<Ref<PageSource>> map_shared_zeros(Mapping& mapping, u64 bytes);
