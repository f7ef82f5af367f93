#include "kernel/exec/executable.hh"

#include "fs/names/open.hh"
#include "fs/vfs/inode_extras.hh"
#include "kernel/exec/busy_text.hh"

namespace {

Result<Path> find_path(const FsContext& context, const Credentials& credentials,
                       Borrowed<File> directory, std::string_view path, int flags) {
  if (path.empty() && flags & AT_EMPTY_PATH)
    return directory ? directory->path() : Path(context.working_directory());
  DirectoryPath start;
  if (directory && !path.starts_with('/')) start = TRY(directory_of(*directory));
  return PathWalk(context, credentials, start).find(path, follow_for(flags));
}

}  // namespace

Result<Executable> find_executable(const FsContext& context, const Credentials& credentials,
                                   Borrowed<File> directory, std::string_view path, int flags) {
  Path found = TRY(find_path(context, credentials, directory, path, flags));
  if (found.inode->is_link()) return Error(ELOOP);
  RegularFile* contents = found.inode->as_regular();
  u32 mount_flags = found.mount->flags();
  if (!contents || mount_flags & MS_NOEXEC) return Error(EACCES);
  TRY(contents->permit(credentials, kMayExecute));

  Executable executable;
  executable.file = TRY(open_path_only(found));
  TRY(use_as_text(*contents));
  executable.file->make_scalable();  // every fork counts it
  executable.size = contents->size();
  executable.readable = static_cast<bool>(contents->permit(credentials, kMayRead));
  u32 mode = mount_flags & MS_NOSUID ? 0 : contents->mode();
  if (mode & S_ISUID) executable.set_user = contents->user();
  if (mode & S_ISGID && mode & S_IXGRP) executable.set_group = contents->group();
  if (InodeExtras* extras = contents->extras(); extras && !(mount_flags & MS_NOSUID))
    executable.capabilities = extras->xattrs.capabilities();
  return executable;
}

Result<> Executable::read(u64 offset, void* to, size_t count) const {
  if (count > size || offset > size - count) return Error(ENOEXEC);
  IoBuffer buffer = IoBuffer::of_kernel({static_cast<u8*>(to), count});
  TRY(file->inode()->as_regular()->read(buffer, offset, count));
  return buffer.remaining() == 0 ? Result<>() : Error(ENOEXEC);
}

Mapping Executable::mapping(u8 protection, u64 first_index) const {
  return {.protection = protection,
          .source = file->inode(),
          .first_index = first_index,
          .path = to_mapped(*file->path())};
}
