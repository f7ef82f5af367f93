// Descriptors that stand for a process. One is readable once its process has ended.
#pragma once

#include "kernel/task/task.hh"

class ProcessFile final : public File, public SlabAllocated<ProcessFile> {
 public:
  static constexpr FileType kType = {.transfers = 0, .has_fixed_attributes = true};

  // The caller has a reference to the process. Of `flags` it heeds the mode and O_NONBLOCK.
  ProcessFile(Process& process, int flags)
      : File(flags, LastClose::kUnobserved), process_(process) {}
  // EBADF if the descriptor is of another kind.
  static Result<Borrowed<ProcessFile>> at(Task& task, int fd);

  // ESRCH if it has been reaped.
  Result<Borrowed<Process>> process() const;

  const FileType& file_type() const override { return kType; }
  Identity identity() const override { return {"anon_inode:[pidfd]"}; }
  Result<size_t> read_at(IoBuffer& to, u64) override { return read(to); }
  Result<size_t> write_at(IoBuffer& from, u64) override { return write(from); }
  Result<Ref<File>> reopen(int flags) override;
  Result<long> ioctl(u32, u64 argument) override { return Error(argument ? EINVAL : ENOTTY); }
  u32 poll(Poller* poller) override;
  void print_details(TextSink& text) override;

 private:
  Ref<Process> process_;
};

// An open /proc/PID stands for its process too, and procfs sets this to find it. EBADF for any
// other file, and ESRCH if the process has gone.
inline Result<Borrowed<Process>> (*process_shown_by)(const File& file) = nullptr;
