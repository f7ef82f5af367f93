// Operations on rings and descriptors, and on what is registered with a ring.
#include "kernel/ipc/epoll/epoll_calls.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/uring/registration.hh"

namespace uring {

namespace {

using Editor = ResourceTable::Editor;

const Operation nop(IORING_OP_NOP, {kSuitsPolledRings, kAnyFields & ~(kPriority | kFlags), nullptr,
                                    [](Task&, Request&) -> Result<long> { return 0; }});

// Descriptors.

Result<> check_close(Task&, Request& request) {
  return request.entry.file_index && request.entry.fd ? Error(EINVAL) : Result<>();
}

Result<long> close(Task& task, Request& request) {
  if (u32 index = request.entry.file_index; index--) {
    Editor files(request.ring().files);
    if (index >= files.size()) return Error(files.exists() ? EINVAL : ENXIO);
    return files.replace(index, nullptr) ? Result<long>(0) : Error(EBADF);
  }
  if (TRY(task.fds().get_any(request.entry.fd))->as<RingFile>()) return Error(EBADF);
  return zero_or_error(task.fds().close(request.entry.fd));
}

Result<> keep_event(Task&, Request& request) {
  UserIn<epoll_event> address(request.entry.addr);
  *TRY(request.keep<epoll_event>()) =
      TRY(load_epoll_event(static_cast<int>(request.entry.len), address));
  return {};
}

Result<long> change_epoll(Task& task, Request& request) {
  const io_uring_sqe& entry = request.entry;
  return control_epoll(task, entry.fd, static_cast<int>(entry.len), static_cast<int>(entry.off),
                       request.kept<epoll_event>());
}

// Its arguments are all numbers, so it is the system call itself.
Result<long> advise_memory(Task&, Request& request) {
  TrapFrame call = {};
  call.code = __NR_madvise;
  call.rdi = request.entry.addr;
  call.rsi = request.entry.off ?: request.entry.len;
  call.rdx = request.entry.fadvise_advice;
  long result = run_syscall(call);
  return result < 0 ? Error(static_cast<int>(-result)) : Result(result);
}

constexpr u8 kThree = kAddress | kOffset | kLength;
const Operation closing(IORING_OP_CLOSE, {kTakesDescriptor, kFileIndex, check_close, close});
const Operation epoll_ctl(IORING_OP_EPOLL_CTL,
                          {kTakesDescriptor, kThree, keep_event, change_epoll});
const Operation madvise(IORING_OP_MADVISE, {0, kThree | kFlags, nullptr, advise_memory});

// Registered files and provided buffers.

Result<> check_files_update(Task&, Request& request) {
  return request.entry.flags & IOSQE_FIXED_FILE || !request.entry.len ? Error(EINVAL) : Result<>();
}

Result<long> change_files(Task& task, Request& request) {
  const io_uring_sqe& entry = request.entry;
  if (static_cast<u32>(entry.off) == IORING_FILE_INDEX_ALLOC)
    return add_files(task, request.ring(), UserInOut<int>(entry.addr), entry.len);
  return update_table(task, request.ring(), ResourceKind::kFile,
                      {.offset = static_cast<u32>(entry.off), .data = entry.addr, .nr = entry.len});
}

constexpr u32 kBufferIds = 1 << 16;

Result<> check_removal(Task&, Request& request) {
  auto count = static_cast<u32>(request.entry.fd);
  return count == 0 || count > kBufferIds ? Error(EINVAL) : Result<>();
}

Result<> check_provision(Task& task, Request& request) {
  const io_uring_sqe& entry = request.entry;
  if (!check_removal(task, request) || entry.off >= kBufferIds) return Error(E2BIG);
  if (entry.len == 0 || entry.off + entry.fd > kBufferIds) return Error(EINVAL);
  return is_user_range(entry.addr, u64{entry.len} * entry.fd) ? Result<>() : Error(EFAULT);
}

Result<long> provide(Task&, Request& request) {
  const io_uring_sqe& entry = request.entry;
  return zero_or_error(request.ring().buffer_groups.provide(entry.buf_group, entry.addr, entry.len,
                                                            entry.off, entry.fd));
}

Result<long> withdraw(Task&, Request& request) {
  return request.ring().buffer_groups.remove(request.entry.buf_group, request.entry.fd);
}

const Operation files_update(IORING_OP_FILES_UPDATE,
                             {kSuitsPolledRings, kThree, check_files_update, change_files});
const Operation provide_buffers(IORING_OP_PROVIDE_BUFFERS,
                                {kSuitsPolledRings, kThree | kBufferIndex, check_provision,
                                 provide});
const Operation remove_buffers(IORING_OP_REMOVE_BUFFERS,
                               {kSuitsPolledRings, kBufferIndex, check_removal, withdraw});

// Messages to other rings.

Result<long> pass_file(Ring& from, Ring& to, const io_uring_sqe& entry) {
  if (entry.len || &from == &to) return Error(EINVAL);
  Ref<Refcounted> kept;
  Ref<Resource> copy = TRY(Resource::of_file(TRY(from.registered_file(entry.addr3, kept))));
  long index = TRY(Editor(to.files).install(entry.file_index, std::move(copy)));
  const Outcome notice = {entry.off, static_cast<i32>(index), 0};
  if (!(entry.msg_ring_flags & IORING_MSG_RING_CQE_SKIP)) to.completions.post({&notice, 1});
  return index;
}

Result<long> send_to_ring(Task&, Request& request) {
  const io_uring_sqe& entry = request.entry;
  const u32 flags = entry.msg_ring_flags;
  if (flags & ~(IORING_MSG_RING_CQE_SKIP | kMessagePassesFlags)) return Error(EINVAL);
  RingFile* target = request.file->as<RingFile>();
  if (!target || !target->ring.is_enabled()) return Error(EBADFD);
  if (entry.addr == IORING_MSG_SEND_FD) return pass_file(request.ring(), target->ring, entry);

  if (entry.addr != IORING_MSG_DATA || entry.addr3 || flags & IORING_MSG_RING_CQE_SKIP ||
      (entry.file_index && !flags)) {
    return Error(EINVAL);
  }
  const Outcome message = {entry.off, static_cast<i32>(entry.len), entry.file_index};
  target->ring.completions.post({&message, 1});
  return 0;
}

const Operation msg_ring(IORING_OP_MSG_RING, {kNeedsFile | kSuitsPolledRings,
                                              kThree | kFlags | kFileIndex, nullptr, send_to_ring});

}  // namespace

}  // namespace uring
