// Reading and writing the memory of another process.
#include "kernel/syscall/retry.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/task/targets.hh"

namespace {

Result<Borrowed<AddressSpace>> space_of(const Task& caller, int pid) {
  Borrowed<Process> process = process_meant_by(caller, pid);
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
    Ref<AddressSpace> space = Ref<AddressSpace>::upgrade(TRY(space_of(caller, pid)));
    if (!space) return Error(ESRCH);
    space->await_fork();
    if (access == Access::kRead) {
      TRY(space->read(address, {bytes.data(), size}));
      return local.put_some(bytes.data(), size);
    }
    IoBuffer ahead = local;
    Result<> gathered = ahead.get_some(bytes.data(), size);
    TRY(space->write(address, {bytes.data(), ahead.done() - local.done()}));
    local = ahead;
    return gathered;
  }

  Result<> copy(Task& caller, IoBuffer& local, const HeapArray<iovec>& remote) const {
    bool may_reclaim = true;
    for (const iovec& piece : remote) {
      u64 address = reinterpret_cast<u64>(piece.iov_base);
      for (u64 left = std::min<u64>(piece.iov_len, local.remaining()); left > 0;) {
        size_t size = std::min(left, kPageSize - address % kPageSize);
        size_t before = local.done();
        Result<> copied = copy_part(caller, local, address, size);
        address += local.done() - before, left -= local.done() - before;
        if (int error = copied ? 0 : prepare_retry(copied.error(), may_reclaim))
          return Error(copied.error() == ERESTARTWAIT && error != EINTR ? EFAULT : error);
        yield_point();
        if (interrupted(caller, Interrupt::kFatalSignal)) return Error(EINTR);
      }
    }
    return {};
  }

  Result<long> run(Task& caller, UserIn<iovec> local, size_t local_count, UserIn<iovec> remote,
                   size_t remote_count, u64 flags) const {
    if (flags) return Error(EINVAL);
    IoVectors vectors;
    IoBuffer buffer = TRY(vectors.load(local, local_count));
    if (buffer.remaining() == 0 || remote_count == 0) return 0;

    // A bad address in the other process only ends the transfer.
    if (remote_count > UIO_MAXIOV) return Error(EINVAL);
    auto pieces = TRY(HeapArray<iovec>::create(remote_count));
    TRY(remote.read(pieces.data(), remote_count));
    for (const iovec& piece : pieces) {
      if (static_cast<i64>(piece.iov_len) < 0) return Error(EINVAL);
    }
    return buffer.done_or(copy(caller, buffer, pieces).error());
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
