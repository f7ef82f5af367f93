// Reading and writing the memory of another process.
#include "kernel/proc/syscall.hh"
#include "kernel/proc/targets.hh"

namespace {

Result<Borrowed<AddressSpace>> space_of(const Task& caller, int pid) {
  Borrowed<Process> process = find_process_or_owner(pid);
  Borrowed<Task> thread = process ? process->any_thread() : nullptr;
  Borrowed<AddressSpace> space =
      thread ? TRY(space_to_inspect(caller, *thread, &Credentials::Ids::real)) : nullptr;
  if (!space) return Error(ESRCH);
  return space;
}

struct Transfer {
  int pid;
  Access access;  // to the other process's memory

  // The bytes pass through the kernel, since a copy from user memory may fault, and so must not
  // run under the other space's lock.
  Result<> copy_part(Task& caller, IoBuffer& local, u64 address, size_t size) const {
    std::array<u8, kPageSize> bytes;
    Borrowed<AddressSpace> space = TRY(space_of(caller, pid));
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

REPEATABLE_SYSCALL(process_vm_readv, int pid, UserIn<iovec> local, size_t local_count,
                   UserIn<iovec> remote, size_t remote_count, u64 flags) {
  return Transfer{pid, Access::kRead}.run(task, local, local_count, remote, remote_count, flags);
}

REPEATABLE_SYSCALL(process_vm_writev, int pid, UserIn<iovec> local, size_t local_count,
                   UserIn<iovec> remote, size_t remote_count, u64 flags) {
  return Transfer{pid, Access::kWrite}.run(task, local, local_count, remote, remote_count, flags);
}
