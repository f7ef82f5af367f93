// What starting and mapping programs needs from the file system.
#pragma once

#include "fs/names/context.hh"
#include "fs/vfs/file.hh"
#include "kernel/cred/credentials.hh"
#include "vm/space/address_space.hh"

// Builds the root, /dev, /proc and /sys, and unpacks the archive over it. Returns init's context.
// A damaged archive panics, with a message that says what is wrong with the initramfs.
// `consumed(n)` is told now and then that the first n bytes are no longer needed.
Ref<FsContext> mount_root(std::span<const u8> initramfs, void (*consumed)(size_t));

struct Executable {
  Borrowed<PageSource> pages;  // a regular file, whose count is scalable
  u64 size;
  bool readable;  // by the caller
  std::optional<u32> set_user, set_group;
  Ref<Refcounted> identity;  // a File, for /proc/PID/exe
};
// Looks a program up and checks that it may be executed. `directory` is null for the working
// directory. `flags` are those of execveat. It writes no line that others read.
Result<Executable> find_executable(const FsContext& context, const Credentials& credentials,
                                   Borrowed<File> directory, std::string_view path, int flags);

// For init's console and for spawn's file actions, on behalf of a task that is not yet running.
Result<Ref<File>> open_path(const FsContext& context, const Credentials& credentials,
                            std::string_view path, int flags, u32 mode);
Result<> change_directory(FsContext& context, const Credentials& credentials,
                          std::string_view path);
Result<> change_directory(FsContext& context, const Credentials& credentials, File& file);

// Checks the file's kind and open mode against the mapping's `protection` and `shared`, and fills
// in its `source` and `may_write`. The reference keeps the source alive until it is mapped; it is
// null, like the source, for a private mapping of /dev/zero.
Result<Ref<PageSource>> prepare_mapping(File& file, Mapping& mapping);
// A nameless file of zeros, for shared anonymous memory.
// One that dies with its mappings counts as their programs' own, Use::kProgram.
Result<Ref<PageSource>> create_anonymous_source(u64 bytes, Use use = Use::kObject);
// The process is closing all its descriptors: drops its fcntl locks. Cheap if it has none.
void release_record_locks(class Process& process);
