// Reading and writing the memory of another process.
#include "kernel/proc/syscall.hh"
#include "kernel/proc/targets.hh"

namespace {

Result<Borrowed<Task>> inspected_thread(const Task& caller, Borrowed<Process> process) {
  Borrowed<Task> thread = process ? process->any_thread() : nullptr;
  if (!thread) return Error(ESRCH);
  if (!may_inspect(caller, *process)) return Error(EPERM);
  return thread;
}

struct Transfer {
  int pid;
  Access access;  // to the other process's memory

  // The bytes pass through the kernel, since a copy from user memory may fault, and so must not
  // run under the other space's lock.
  Result<> copy_part(Task& caller, IoBuffer& local, u64 address, size_t size) const {
    std::array<u8, kPageSize> bytes;
    Borrowed<AddressSpace> space =
        TRY(inspected_thread(caller, find_process_or_owner(pid)))->address_space.get();
    if (!space) return Error(ESRCH);
    if (access == Access::kRead) {
      TRY(space->read(address, {bytes.data(), size}));
      return local.put(bytes.data(), size);
    }
    IoBuffer ahead = local;
    TRY(ahead.get(bytes.data(), size));
    TRY(space->write(address, {bytes.data(), size}));
    local = ahead;
    return {};
  }

  Result<> copy(Task& caller, IoBuffer& local, UserIn<iovec> remote, size_t count) const {
    for (size_t index = 0; index < count; index++) {
      iovec piece = TRY((remote + index).load());
      if (static_cast<i64>(piece.iov_len) < 0) return Error(EINVAL);
      u64 address = reinterpret_cast<u64>(piece.iov_base);
      for (u64 left = std::min<u64>(piece.iov_len, local.remaining()); left > 0;) {
        size_t size = std::min(left, kPageSize - address % kPageSize);
        TRY(copy_part(caller, local, address, size));
        address += size, left -= size;
        yield_point();
      }
    }
    return {};
  }

  Result<long> run(Task& caller, UserIn<iovec> local, size_t local_count, UserIn<iovec> remote,
                   size_t remote_count, u64 flags) const {
    if (flags || remote_count > UIO_MAXIOV) return Error(EINVAL);
    IoVectors vectors;
    IoBuffer buffer = TRY(vectors.load(local, local_count));
    return buffer.done_or(copy(caller, buffer, remote, remote_count).error());
  }
};

}  // namespace

SYSCALL(process_vm_readv, int pid, UserIn<iovec> local, size_t local_count, UserIn<iovec> remote,
        size_t remote_count, u64 flags) {
  return Transfer{pid, Access::kRead}.run(task, local, local_count, remote, remote_count, flags);
}

SYSCALL(process_vm_writev, int pid, UserIn<iovec> local, size_t local_count, UserIn<iovec> remote,
        size_t remote_count, u64 flags) {
  return Transfer{pid, Access::kWrite}.run(task, local, local_count, remote, remote_count, flags);
}
