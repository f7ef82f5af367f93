#include "fs/mount/listing.hh"

#include <linux/limits.h>

#include "fs/mount/namespace.hh"
#include "fs/names/path_text.hh"
#include "fs/vfs/namespace_inode.hh"

namespace {

void print_word(TextSink& text, std::string_view word) {
  print_escaped(text, word, " \t\n\\");
  text.append(" ");
}

void print_flags(TextSink& text, u32 flags) {
  constexpr std::pair<u32, const char*> kNames[] = {
      {MS_SYNCHRONOUS, "sync"},        {MS_DIRSYNC, "dirsync"},       {MS_LAZYTIME, "lazytime"},
      {MS_NOSUID, "nosuid"},           {MS_NODEV, "nodev"},           {MS_NOEXEC, "noexec"},
      {MS_NOATIME, "noatime"},         {MS_NODIRATIME, "nodiratime"}, {MS_RELATIME, "relatime"},
      {MS_NOSYMFOLLOW, "nosymfollow"},
  };
  text.append(flags & MS_RDONLY ? "ro" : "rw");
  for (auto [flag, name] : kNames) {
    if (flags & flag) text.print(",%s", name);
  }
}

// Another namespace may remove a directory on which only this one has a mount.
bool has_lost_its_place(const Mount& mount) {
  for (Attachment* place = mount.attachment(); place;
       place = place->point.get().mount->attachment()) {
    if (place->point.get().dentry->is_unlinked()) return true;
  }
  return false;
}

// Calls print(Mount&, text of its path, spare buffer).
Result<> for_each_reachable(const Credentials& who, const PathRef& root, auto print) {
  auto storage = TRY(HeapArray<char>::create(2 * PATH_MAX));
  std::span buffers(storage.data(), storage.size());
  for (LockedMounts table(who); Mount & mount : table->mounts()) {
    auto path = path_text(Path::root_of(mount), root.get(), buffers.first(PATH_MAX));
    if (path && path->is_reachable && !has_lost_its_place(mount))
      print(mount, path->text, buffers.last(PATH_MAX));
    yield_point();
  }
  return {};
}

// Where the mount's root lies in its file system.
void print_root(TextSink& text, Mount& mount, std::span<char> buffer) {
  if (NamespaceInode* inode = NamespaceInode::of(&mount.root().inode())) {
    inode->print_name(text);
  } else {
    print_escaped(text, dentry_text(mount.root(), buffer).take(), " \t\n\\");
  }
  text.append(mount.root().is_unlinked() ? "//deleted " : " ");
}

}  // namespace

Result<> print_mounts(TextSink& text, const Credentials& who, const PathRef& root) {
  return for_each_reachable(who, root, [&](Mount& mount, std::string_view path, std::span<char>) {
    const Superblock& superblock = mount.superblock();
    for (std::string_view word : {mount.source(), path, {superblock.traits.type}})
      print_word(text, word);
    print_flags(text, mount.flags() | superblock.flags);
    superblock.print_options(text);
    text.append(" 0 0\n");
  });
}

Result<> print_mount_details(TextSink& text, const Credentials& who, const PathRef& root) {
  return for_each_reachable(
      who, root, [&](Mount& mount, std::string_view path, std::span<char> spare) {
        const Superblock& superblock = mount.superblock();
        text.print("%u %u 0:%u ", mount.id(), (mount.parent() ?: &mount)->id(),
                   minor_of(superblock.device()));
        print_root(text, mount, spare);
        print_word(text, path);
        print_flags(text, mount.flags());
        text.print("%s - %s ", mount.flags() & MS_UNBINDABLE ? " unbindable" : "",
                   superblock.traits.type);
        print_word(text, mount.source());
        print_flags(text, superblock.flags);
        superblock.print_options(text);
        text.append("\n");
      });
}
