// What mount has in common with the newer calls that do its work in steps.
#pragma once

#include "fs/calls/user_path.hh"
#include "fs/mount/namespace.hh"

inline Result<> check_may_mount(const Task& task) {
  return task.credentials().can(CAP_SYS_ADMIN) ? Result<>() : Error(EPERM);
}

// A string for a mount, which may be null.
class MountString {
 public:
  // EINVAL unless it fits in so many bytes, with its terminator.
  Result<> load(UserString string, size_t capacity = PATH_MAX);
  std::optional<std::string_view> text;

 private:
  HeapArray<char> storage_;
};

Result<const FileSystemType*> find_file_system_type(const MountString& name);
// The block device that a source names, or zero for a type that needs none.
Result<u32> find_device_for(const FileSystemType& type, Task& task, const MountString& source);
// `type` is MS_PRIVATE or one of its kin.
Result<> check_propagation(u64 type);

// The MS_ flags for MOUNT_ATTR_ ones. Zero names no policy for times of access.
Result<u32> mount_flags_for(u64 attributes);
// A descriptor, as O_PATH makes, that holds a tree until move_mount attaches it.
Result<long> open_loose_tree(Task& task, Ref<MountNamespace> holder, int open_flags);
