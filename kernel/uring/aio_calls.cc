// Linux's older calls for asynchronous I/O. Each iocb becomes the entry that a ring would have.
#include "fs/calls/io_calls.hh"
#include "kernel/ipc/events/eventfd.hh"
#include "kernel/ipc/poll/poll.hh"
#include "kernel/ipc/wait/timeout.hh"
#include "kernel/syscall/retry.hh"
#include "kernel/syscall/syscall.hh"
#include "kernel/uring/aio_context.hh"
#include "kernel/uring/issuer.hh"
#include "kernel/uring/transfers.hh"

using namespace uring;

namespace {

constexpr u32 kMostEvents = 65536;  // for one context, where Linux allows so many in all

// What is wrong with the file makes io_submit fail, and is not left for the event.
Result<io_uring_sqe> translate_transfer(const iocb& block, File& file, u8 opcode, u32 access) {
  if (!(access == kMayRead ? file.readable() : file.writable())) return Error(EBADF);
  if (!(file.file_type().transfers & access) || block.aio_offset < 0) return Error(EINVAL);
  if (block.aio_rw_flags & ~kTransferFlags) return Error(EOPNOTSUPP);
  io_uring_sqe entry = {.opcode = opcode};
  if (block.aio_flags & IOCB_FLAG_IOPRIO) entry.ioprio = block.aio_reqprio;
  entry.off = block.aio_offset;
  entry.addr = block.aio_buf;
  entry.len = std::min<u64>(block.aio_nbytes, IoBuffer::kMaxTransfer);
  entry.rw_flags = block.aio_rw_flags;
  return entry;
}

Result<io_uring_sqe> translate(const iocb& block, File& file) {
  switch (block.aio_lio_opcode) {
    case IOCB_CMD_PREAD: return translate_transfer(block, file, IORING_OP_READ, kMayRead);
    case IOCB_CMD_PWRITE: return translate_transfer(block, file, IORING_OP_WRITE, kMayWrite);
    case IOCB_CMD_PREADV: return translate_transfer(block, file, IORING_OP_READV, kMayRead);
    case IOCB_CMD_PWRITEV: return translate_transfer(block, file, IORING_OP_WRITEV, kMayWrite);
  }
  if (block.aio_offset || block.aio_nbytes || block.aio_rw_flags) return Error(EINVAL);
  io_uring_sqe entry = {};
  if (block.aio_lio_opcode == IOCB_CMD_POLL && block.aio_buf <= UINT16_MAX) {
    entry.opcode = IORING_OP_POLL_ADD;
    entry.poll32_events = block.aio_buf;
    return entry;
  }
  bool is_flush = block.aio_lio_opcode == IOCB_CMD_FSYNC || block.aio_lio_opcode == IOCB_CMD_FDSYNC;
  if (!is_flush || block.aio_buf || !can_flush(file)) return Error(EINVAL);
  entry.opcode = IORING_OP_FSYNC;
  entry.fsync_flags = block.aio_lio_opcode == IOCB_CMD_FDSYNC ? IORING_FSYNC_DATASYNC : 0;
  return entry;
}

// The first `moved` bytes have been transferred. It takes the two references over if it succeeds.
[[gnu::noinline]] Result<> submit_request(Task& task, AioContext& context,
                                          const io_uring_sqe& entry, Ref<File>& file,
                                          Ref<EventCounter>& counter, size_t moved) {
  Issuer& issuer = *TRY(Issuer::of(task));
  Request* request = TRY(or_no_memory(new Request(context, entry)));
  if (Result<> prepared = request->prepare(task); !prepared) return delete request, prepared;
  if (moved) request->note_moved(moved);
  if (entry.opcode == IORING_OP_POLL_ADD) request->events = entry.poll32_events;
  request->file = std::move(file);
  request->resources[1] = std::move(counter);
  request->submit(issuer);
  return {};
}

Result<> submit_one(Task& task, AioContext& context, UserIn<u64> pointer) {
  const u64 address = TRY(pointer.load());
  iocb block;
  TRY(UserIn<iocb>(address).load_into(block));
  if (block.aio_reserved2 || static_cast<i64>(block.aio_nbytes) < 0) return Error(EINVAL);
  Ref<File> file = TRY(TRY(task.fds().get(static_cast<int>(block.aio_fildes)))->hold());
  Ref<EventCounter> counter;
  if (block.aio_flags & IOCB_FLAG_RESFD)
    counter = TRY(EventCounter::hold_at(task.fds(), static_cast<int>(block.aio_resfd)));
  TRY(UserOut<u32>(address + offsetof(iocb, aio_key)).store(0));
  io_uring_sqe entry = TRY(translate(block, *file));
  entry.user_data = address, entry.addr3 = block.aio_data;

  TRY(context.reserve());
  Outcome outcome = {};
  size_t moved = 0;
  if (!transfer_at_once(task, *file, entry, outcome, moved)) {
    Result<> submitted = submit_request(task, context, entry, file, counter, moved);
    if (submitted) return {};
    if (moved == 0) return context.unreserve(), submitted;
    outcome.result = static_cast<i32>(moved);
  }
  context.post(entry, outcome.result, counter.get());
  return {};
}

Result<long> get_events(Task& task, u64 id, long least, long most, UserOut<io_event> to,
                        Nanoseconds deadline) {
  Ref<AioContext> context = TRY(AioContext::at(task, id));
  if (least < 0 || least > most) return Error(EINVAL);
  return context->collect(task, least, most, to, deadline);
}

Result<Nanoseconds> deadline_at(u64 address) {
  return address ? deadline_after(TRY(load_duration(address))) : kForever;
}

}  // namespace

REPEATABLE_SYSCALL(io_setup, u32 events, UserInOut<u64> id) {
  if (TRY(id.load()) != 0 || events == 0 || events > 1 << 22) return Error(EINVAL);
  if (events > kMostEvents) return Error(EAGAIN);
  TRY(id.store(0));
  return zero_or_error(id.store(TRY(AioContext::create_and_map(task, events))));
}

SYSCALL(io_destroy, u64 id) { return zero_or_error(TRY(AioContext::at(task, id))->destroy(task)); }

[[gnu::flatten]] SYSCALL(io_submit, u64 id, long count, UserIn<u64> blocks) {
  if (count < 0) return Error(EINVAL);
  Ref<AioContext> context = TRY(AioContext::at(task, id));
  Pacer pacer(16);
  for (long done = 0; done < count; done++, pacer.step()) {
    Result<> one = with_retry([&] { return submit_one(task, *context, blocks + done); });
    if (!one) return done ? Result(done) : Error(one.error());
  }
  return count;
}

// As on Linux, the event comes through the ring, and not through the last argument.
SYSCALL(io_cancel, u64 id, u64 block, u64 /*event*/) {
  if (TRY(UserIn<u32>(block + offsetof(iocb, aio_key)).load()) != 0) return Error(EINVAL);
  Result<long> cancelled = TRY(AioContext::at(task, id))->cancel({.data = block});
  return Error(cancelled.error() == ENOENT ? EINVAL : EINPROGRESS);
}

[[gnu::flatten]] SYSCALL(io_getevents, u64 id, long least, long most, UserOut<io_event> to,
                         u64 timeout) {
  Result<long> count = get_events(task, id, least, most, to, TRY(deadline_at(timeout)));
  return count.error() == ERESTARTSYS ? Error(EINTR) : count;
}

SYSCALL(io_pgetevents, u64 id, long least, long most, UserOut<io_event> to, u64 timeout,
        UserIn<std::array<u64, 2>> mask) {
  Nanoseconds deadline = TRY(deadline_at(timeout));
  if (mask) {
    auto [address, size] = TRY(mask.load());
    TRY(use_mask_if_given(task, UserIn<SignalSet>(address), size));
  }
  Result<long> count = get_events(task, id, least, most, to, deadline);
  return count.error() == ERESTARTSYS ? Error(ERESTARTNOHAND) : count;
}
