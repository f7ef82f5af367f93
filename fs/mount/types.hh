// The types of file system that can be mounted. Each declares itself where it is written:
//
//   const FileSystemType tmpfs("tmpfs", mount_tmpfs);
#pragma once

#include "fs/vfs/mount.hh"

class FileSystemType : Pinned {
 public:
  // Returns a mount that is not attached: of a new file system, or of the only one of its type.
  using CreateMount = Result<Ref<Mount>> (*)();

  FileSystemType(const char* name, CreateMount create_mount)
      : name(name), create_mount(create_mount), next_(std::exchange(first_, this)) {}

  // Null if there is none.
  static const FileSystemType* named(std::string_view name) {
    const FileSystemType* type = first_;
    while (type && name != type->name) type = type->next_;
    return type;
  }
  // The text of /proc/filesystems.
  static void print_all(TextSink& text) {
    for (const auto* type = first_; type; type = type->next_) text.print("nodev\t%s\n", type->name);
  }

  const char* const name;
  const CreateMount create_mount;

 private:
  static constinit inline const FileSystemType* first_ = nullptr;
  const FileSystemType* const next_;
};
