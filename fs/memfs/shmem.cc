#include "fs/memfs/shmem.hh"

#include "fs/memfs/superblock.hh"
#include "fs/vfs/directory.hh"
#include "kernel/cred/caller.hh"
#include "vm/space/page_state.hh"

namespace {
Mount* shmem_mount;
}  // namespace

Result<> start_shmem() {
  shmem_mount = TRY(mount_memfs(MemfsSuperblock::kTmpfs, 0)).leak();
  return {};
}

Result<Ref<MemfsFile>> create_shmem_file(std::string_view name) {
  const Credentials& who = current_caller().credentials();
  Superblock& superblock = shmem_mount->superblock();
  Ref<MemfsFile> file = TRY(make_ref<MemfsFile>(
      InodeAttributes{&superblock, S_IFREG | 0777, who.user.fs, who.group.fs, 0}));
  TRY(file->dentry.set_name(static_cast<Directory&>(superblock.root()), Name(name)));
  file->dentry.mark_unlinked();
  file->use = Use::kObject;
  return file;
}

Path shmem_path(MemfsFile& file) { return Path::of(*shmem_mount, static_cast<Inode&>(file)); }

bool is_shmem_file(const Inode& inode) { return &inode.superblock() == &shmem_mount->superblock(); }

Result<Ref<MemfsFile>> create_shared_zeros(u64 bytes, Use use) {
  Ref<MemfsFile> file = TRY(create_shmem_file("dev/zero"));
  file->use = use;
  if (!file->grow_to(std::min(bytes, MemfsFile::kMaxSize))) return Error(ENOMEM);
  return file;
}

Result<Ref<PageSource>> map_shared_zeros(Mapping& mapping, u64 bytes) {
  Ref<MemfsFile> file = TRY(create_shared_zeros(bytes, Use::kProgram));
  mapping.source = file.get();
  mapping.path = to_mapped(shmem_path(*file));
  return file;
}
