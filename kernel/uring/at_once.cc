// The transfers that need no request. Whatever is wrong with an entry, they leave to a request.
#include "kernel/syscall/retry.hh"
#include "kernel/uring/ring.hh"
#include "kernel/uring/transfers.hh"

namespace uring {

namespace {

using Entry = const volatile io_uring_sqe;

// An entry's first word has its opcode, its flags and its priority.
constexpr u32 kHasRegisteredFile = IOSQE_FIXED_FILE << 8;

Result<IoBuffer> plain_buffer(Entry& entry) { return IoBuffer::of_user(entry.addr, entry.len); }

Result<IoBuffer> registered_buffer(Task& task, Ring& ring, Entry& entry) {
  Borrowed<Resource> resource = ring.buffers.find(entry.buf_index);
  return resource ? resource->part(task.space(), entry.addr, entry.len) : Error(EFAULT);
}

Result<size_t> transfer(Task& task, File& file, u32 access, Entry& entry, Result<IoBuffer> buffer) {
  if (!buffer) return Error(buffer.error() == EFAULT ? EFAULT : kNotReady);
  return attempt_transfer(task, file, access, *buffer, static_cast<i64>(entry.off), 0, false);
}

Result<size_t> use_socket(File& file, bool sends, Entry& entry, u32& flags) {
  Socket* socket = file.as<Socket>();
  Result<IoBuffer> buffer = plain_buffer(entry);
  if (!socket || !buffer || entry.addr2 || entry.file_index) return Error(kNotReady);
  buffer->dont_wait = true;
  if (sends) return socket->send(*buffer, {.flags = MSG_NOSIGNAL});
  IncomingMessage message;
  size_t size = TRY(socket->receive(*buffer, message));
  flags = flags_after_receiving(*socket, *buffer);
  return size;
}

[[gnu::noinline, gnu::flatten]] Result<size_t> run_other(Task& task, Ring& ring, File& file,
                                                         u32 opcode, Entry& entry, u32& flags) {
  IoVectors vectors;
  switch (opcode) {
    case IORING_OP_READ_FIXED:
    case IORING_OP_WRITE_FIXED:
      return transfer(task, file, opcode == IORING_OP_READ_FIXED ? kMayRead : kMayWrite, entry,
                      registered_buffer(task, ring, entry));
    case IORING_OP_READV:
    case IORING_OP_WRITEV:
      return transfer(task, file, opcode == IORING_OP_READV ? kMayRead : kMayWrite, entry,
                      vectors.load(UserIn<iovec>(entry.addr), entry.len));
    case IORING_OP_SEND:
    case IORING_OP_RECV: return use_socket(file, opcode == IORING_OP_SEND, entry, flags);
    default: return Error(kNotReady);
  }
}

Result<size_t> run(Task& task, Ring& ring, Entry& entry, u32& flags) {
  u32 opcode = *reinterpret_cast<const volatile u32*>(&entry);
  if (opcode >= 2 * kHasRegisteredFile || entry.personality || entry.rw_flags)
    return Error(kNotReady);
  if (opcode == IORING_OP_NOP) return 0;

  File* file = nullptr;
  if (!(opcode & kHasRegisteredFile)) {
    file = task.fds().get_any(entry.fd)->get();
  } else if (Borrowed<Resource> resource = ring.files.find(entry.fd)) {
    file = resource->file;
    opcode -= kHasRegisteredFile;
  }
  if (!file) return Error(kNotReady);
  if (opcode == IORING_OP_READ) return transfer(task, *file, kMayRead, entry, plain_buffer(entry));
  if (opcode == IORING_OP_WRITE)
    return transfer(task, *file, kMayWrite, entry, plain_buffer(entry));
  return run_other(task, ring, *file, opcode, entry, flags);
}

// After an error, or whatever else may have left the task something to finish.
[[gnu::noinline]] bool settle(Task& task, Result<size_t> result, Outcome& outcome, size_t& moved) {
  constexpr int kWorthAnotherTry[] = {EAGAIN, EFAULT, ENOMEM, ENOBUFS, ENOSPC};
  int error = result.error();
  bool is_over =
      error ? error < ERESTARTSYS && !std::ranges::count(kWorthAnotherTry, error) : !is_blocked();
  if (error) outcome.result = -error;
  if (!task.deferred_writes.flush()) outcome.result = -EFAULT, is_over = true;
  task.blocker = nullptr;
  task.call_notes = nullptr;
  if (!is_over && !error) moved = *result;
  return is_over;
}

bool conclude(Task& task, Result<size_t> result, Outcome& outcome, size_t& moved) {
  outcome.result = static_cast<i32>(*result);
  if (result && !attention_needed.get()) [[likely]]
    return true;
  return result.error() != kNotReady && settle(task, result, outcome, moved);
}

}  // namespace

bool transfer_at_once(Task& task, Ring& ring, Entry& entry, Outcome& outcome, size_t& moved) {
  outcome.user_data = entry.user_data;
  outcome.flags = 0;
  return conclude(task, run(task, ring, entry, outcome.flags), outcome, moved);
}

bool transfer_at_once(Task& task, File& file, const io_uring_sqe& entry, Outcome& outcome,
                      size_t& moved) {
  bool reads = entry.opcode == IORING_OP_READ;
  if ((!reads && entry.opcode != IORING_OP_WRITE) || entry.ioprio || entry.rw_flags) return false;
  return conclude(task,
                  transfer(task, file, reads ? kMayRead : kMayWrite, entry, plain_buffer(entry)),
                  outcome, moved);
}

}  // namespace uring
