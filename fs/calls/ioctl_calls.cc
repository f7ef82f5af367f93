#include "fs/calls/ioctl_calls.hh"

#include <asm/ioctls.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>

#include "fs/fd/fd_table.hh"
#include "fs/vfs/changes.hh"
#include "fs/vfs/inode_flags.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/syscall/syscall.hh"

namespace {

bool has_storage(const File& file) {
  Inode* inode = file.inode();
  return inode && (inode->type() == S_IFREG || inode->is_directory());
}

// Linux keeps pipes, sockets and the other files without names in three file systems.
bool share_file_system(const File& one, const File& other) {
  if (one.inode() && other.inode())
    return &one.inode()->superblock() == &other.inode()->superblock();
  return !one.inode() && !other.inode() && one.identity().mode == other.identity().mode;
}

// No file system of memory lets two files share their pages.
Error refuse_clone(const File& source, const File& target) {
  if (!share_file_system(source, target)) return Error(EXDEV);
  if (source.file_type().format == S_IFDIR || target.file_type().format == S_IFDIR)
    return Error(EISDIR);
  if (!has_storage(source) || !has_storage(target)) return Error(EINVAL);
  bool is_open_for_it = source.readable() && target.writable() && !(target.flags() & O_APPEND);
  return Error(is_open_for_it ? EOPNOTSUPP : EBADF);
}

Result<long> report_bytes_used(File& file, UserOut<i64> out) {
  constexpr i64 kBlockSize = 512;
  Status status;
  file.describe(status, STATX_BLOCKS);
  return zero_or_error(out.store(status.st_blocks * kBlockSize));
}

// Those that only say how the file is stored.
u32 fixed_flags(const Inode& inode) {
  return inode.superblock().traits.magic == EXT4_SUPER_MAGIC ? FS_EXTENT_FL : 0;
}

Result<long> set_inode_flags(Task& task, File& file, UserIn<u32> in) {
  u32 flags = TRY(in.load());
  Path path = *file.path();
  Inode& inode = *path.inode;
  TRY(path.mount->check_writable());
  if (!inode.owned_by(task.credentials())) return Error(EPERM);
  if ((flags ^ inode.marks()) & Inode::kRestricted && !task.credentials().can(CAP_LINUX_IMMUTABLE))
    return Error(EPERM);
  if (flags & ~(kInodeFlags | fixed_flags(inode)))
    return UNIMPLEMENTED(EOPNOTSUPP, "ioctl", "the inode flags of chattr other than a, d and i");
  store_inode_flags(inode, flags);
  changes::note_attributes(inode);
  return 0;
}

}  // namespace

Result<long> control_storage(Task& task, File& file, u32 request, u64 argument) {
  switch (request) {
    case FIGETBSZ: return zero_or_error(UserOut<int>(argument).store(kPageSize));
    case FIOQSIZE:
      if (!has_storage(file)) return Error(ENOTTY);
      return report_bytes_used(file, UserOut<i64>(argument));
    case FICLONE: return refuse_clone(*TRY(task.fds().get(static_cast<int>(argument))), file);
    case FICLONERANGE: {
      auto source = static_cast<int>(TRY(UserIn<file_clone_range>(argument).load()).src_fd);
      return refuse_clone(*TRY(task.fds().get(source)), file);
    }
    case FS_IOC_FIEMAP: return Error(EOPNOTSUPP);
    case FIBMAP:
      if (!has_storage(file)) break;
      return UNIMPLEMENTED(EINVAL, "ioctl", "maps of a file's blocks");
    case FIDEDUPERANGE: return UNIMPLEMENTED(EOPNOTSUPP, "ioctl", "sharing equal ranges of files");
    case FIFREEZE:
    case FITHAW: return UNIMPLEMENTED(EOPNOTSUPP, "ioctl", "freezing a file system");
    case FS_IOC_FSGETXATTR:
    case FS_IOC_FSSETXATTR:
      if (!has_storage(file) || !file.inode()->superblock().traits.has_xattrs) break;
      return UNIMPLEMENTED(ENOTTY, "ioctl", "the inode flags of XFS");
    case FS_IOC_GETFLAGS:
    case FS_IOC_SETFLAGS:
      if (!has_storage(file) || !has_inode_flags(file.inode()->superblock())) break;
      if (request == FS_IOC_SETFLAGS) return set_inode_flags(task, file, UserIn<u32>(argument));
      return zero_or_error(
          UserOut<u32>(argument).store(inode_flags(*file.inode()) | fixed_flags(*file.inode())));
  }
  return file.ioctl(request, argument);
}
