// The types of file system that can be mounted. Each declares itself where it is written:
//
//   const FileSystemType tmpfs("tmpfs", mount_tmpfs);
#pragma once

#include "fs/vfs/mount.hh"

class FileSystemType : Pinned {
 public:
  // Returns a mount that is not attached: of a new file system, or of the only one of its type.
  using CreateMount = Result<Ref<Mount>> (*)();
  // The same for a type that has a source, and for one that lies on a disk. All may sleep.
  using CreateMountOf = Result<Ref<Mount>> (*)(std::string_view source);
  using CreateMountOn = Result<Ref<Mount>> (*)(u32 device);

  FileSystemType(const char* name, CreateMount create) : name(name), create_(create) {}
  FileSystemType(const char* name, CreateMountOf create) : name(name), create_of_(create) {}
  FileSystemType(const char* name, CreateMountOn create) : name(name), create_on_(create) {}

  bool needs_device() const { return create_on_; }
  Result<Ref<Mount>> create_mount(std::string_view source, u32 device) const {
    return create_ ? create_() : create_of_ ? create_of_(source) : create_on_(device);
  }

  // Null if there is none.
  static const FileSystemType* named(std::string_view name) {
    const FileSystemType* type = first_;
    while (type && name != type->name) type = type->next_;
    return type;
  }
  // The text of /proc/filesystems.
  static void print_all(TextSink& text) {
    for (const auto* type = first_; type; type = type->next_)
      text.print("%s\t%s\n", type->needs_device() ? "" : "nodev", type->name);
  }

  const char* const name;

 private:
  static constinit inline const FileSystemType* first_ = nullptr;
  const CreateMount create_ = nullptr;
  const CreateMountOf create_of_ = nullptr;
  const CreateMountOn create_on_ = nullptr;
  const FileSystemType* const next_ = std::exchange(first_, this);
};
