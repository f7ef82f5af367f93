// The file that a core dump goes to.
#pragma once

#include "kernel/task/task.hh"

class CoreFile {
 public:
  // Replaces the file that core_pattern names, with the dying task's rights.
  static Result<CoreFile> create(Task& task, int signal);

  // It fails, and writes nothing, if the bytes written would exceed RLIMIT_CORE. Holes are free.
  Result<> write(u64 offset, std::span<const u8> bytes);
  // In case it ends with a hole.
  Result<> set_size(u64 size);

 private:
  Ref<File> file_;
  u64 allowance_ = 0;
};

std::span<const u8> bytes_of(const auto& object) {
  return {reinterpret_cast<const u8*>(&object), sizeof object};
}
