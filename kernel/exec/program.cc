#include "kernel/exec/program.hh"

#include <linux/mount.h>

#include "fs/devfs/devices.hh"
#include "fs/initramfs/initramfs.hh"
#include "fs/names/mount.hh"
#include "fs/names/naming.hh"
#include "fs/names/open.hh"
#include "kernel/dev/console/console.hh"
#include "kernel/task/task.hh"

namespace {

constexpr u32 kDefaultUmask = 022;

// The archive may have made the mount point already.
Result<> mount_at_boot(const FsContext& context, std::string_view path, std::string_view type) {
  const Credentials root_user;
  PathWalk walk(context, root_user);
  Leaf leaf;
  TRY(walk.find_leaf(path, leaf));
  if (!leaf.directory->contains(leaf.name)) TRY(create_node(root_user, leaf, S_IFDIR | 0755));
  return mount_on(*TRY(walk.find_directory(path)), type, 0, {});
}

Result<> link_at_boot(const FsContext& context, std::string_view path, std::string_view target) {
  const Credentials root_user;
  Leaf leaf;
  TRY(PathWalk(context, root_user).find_leaf(path, leaf));
  return create_symbolic_link(root_user, leaf, target);
}

Result<> add_kernel_trees(const FsContext& context) {
  TRY(mount_at_boot(context, "/dev", "devtmpfs"));
  TRY(mount_at_boot(context, "/proc", "proc"));
  TRY(mount_at_boot(context, "/sys", "sysfs"));
  TRY(link_at_boot(context, "/dev/fd", "/proc/self/fd"));
  TRY(link_at_boot(context, "/dev/stdin", "/proc/self/fd/0"));
  TRY(link_at_boot(context, "/dev/stdout", "/proc/self/fd/1"));
  return link_at_boot(context, "/dev/stderr", "/proc/self/fd/2");
}

}  // namespace

Ref<FsContext> mount_root(std::span<const u8> initramfs, void (*consumed)(size_t)) {
  Directory& root = create_tree();
  Ref<FsContext> context = make_ref<FsContext>(root, root, kDefaultUmask).take();
  if (!context) panic("no memory for the root directory");
  add_memory_devices();
  unpack_initramfs(*context, initramfs, consumed);
  if (Result<> added = add_kernel_trees(*context); !added) {
    log_warning("initramfs: cannot mount /dev, /proc and /sys over it (error %d)", added.error());
  }
  return context;
}

Result<Executable> find_executable(const FsContext& context, const Credentials& credentials,
                                   Borrowed<File> directory, std::string_view path, int flags) {
  Location location;
  if (path.empty() && flags & AT_EMPTY_PATH) {
    location = directory ? TRY(directory->location()) : context.working_directory().location();
  } else {
    Directory* start =
        directory && !path.starts_with('/') ? TRY(directory_of(*directory)) : nullptr;
    location = TRY(PathWalk(context, credentials, start).find(path, follow_for(flags)));
  }
  if (location.inode->is_link()) return Error(ELOOP);
  RegularFile* file = location.inode->as_regular();
  u32 mount_flags = location.inode->file_system().flags.load(relaxed);
  if (!file || mount_flags & MS_NOEXEC) return Error(EACCES);
  TRY(file->permit(credentials, kMayExecute));
  TRY(file->use_as_text());

  Executable executable = {file, file->size(), bool(file->permit(credentials, kMayRead))};
  executable.identity = TRY(open_location(location));
  u32 mode = mount_flags & MS_NOSUID ? 0 : file->mode();
  if (mode & S_ISUID) executable.set_user = file->user();
  if (mode & S_ISGID && mode & S_IXGRP) executable.set_group = file->group();
  executable.identity->make_scalable();  // every fork counts it
  return executable;
}

Result<Ref<File>> open_path(const FsContext& context, const Credentials& credentials,
                            std::string_view path, int flags, u32 mode) {
  PathWalk walk(context, credentials);
  return open_file(walk, path, flags, mode);
}

Result<> change_directory(FsContext& context, const Credentials& credentials,
                          std::string_view path) {
  context.set_working_directory(*TRY(PathWalk(context, credentials).find_directory(path)));
  return {};
}

Result<> change_directory(FsContext& context, const Credentials& credentials, File& file) {
  Directory& directory = *TRY(directory_of(file));
  TRY(directory.permit(credentials, kMayExecute));
  context.set_working_directory(directory);
  return {};
}

Result<Ref<PageSource>> prepare_mapping(File& file, Mapping& mapping) {
  if (mapping.shared && !file.writable()) mapping.max_protection &= ~PROT_WRITE;
  if (!file.readable() || (mapping.protection & PROT_WRITE && !mapping.may_write())) {
    return Error(EACCES);
  }
  if (mapping.protection & PROT_EXEC && file.inode() &&
      file.inode()->file_system().flags.load(relaxed) & MS_NOEXEC) {
    return Error(EPERM);
  }
  Ref<PageSource> source = TRY(file.pages_to_map(mapping));
  mapping.source = source.get();
  return source;
}

Result<Ref<PageSource>> create_anonymous_source(u64 bytes, Use use) {
  Ref<RegularFile> file = TRY(create_nameless_file(current_task().credentials()));
  file->use = use;
  if (!file->grow_to(std::min(bytes, RegularFile::kMaxSize))) return Error(ENOMEM);
  return Ref<PageSource>(std::move(file));
}
