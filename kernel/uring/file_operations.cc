// Operations on open files: reading, writing, flushing and resizing.
#include <linux/ioprio.h>

#include "fs/calls/inode_calls.hh"
#include "fs/calls/io_calls.hh"
#include "fs/memfs/open_file.hh"
#include "kernel/ipc/wait/blocking.hh"
#include "kernel/splice/copy_calls.hh"
#include "kernel/uring/issuer.hh"
#include "kernel/uring/ring.hh"
#include "kernel/uring/transfers.hh"

namespace uring {

namespace {

bool has_store(const File& file) {
  return file.inode() && (file.inode()->type() == S_IFREG || file.inode()->type() == S_IFBLK);
}

bool is_on_disk(File& file) { return has_store(file) && !file.as<OpenMemfsFile>(); }

[[gnu::noinline, gnu::flatten]] Result<size_t> transfer_in_stream(Task& task, File& file,
                                                                  u32 access, IoBuffer& buffer,
                                                                  i64 offset, int flags) {
  if (offset != 0 && offset != kAtPosition && file.as<Socket>()) return Error(ESPIPE);
  return transfer_file(task, file, access, buffer, kAtPosition, flags);
}

}  // namespace

// A write that only fills the cache seldom waits, and so is made on the spot.
Result<size_t> attempt_transfer(Task& task, File& file, u32 access, IoBuffer& buffer, i64 offset,
                                int flags, bool may_wait) {
  buffer.dont_wait = !may_wait;
  if (!file.inode()) return transfer_in_stream(task, file, access, buffer, offset, flags);
  if (offset < kAtPosition) return Error(EINVAL);
  if (access == kMayWrite && file.inode()->type() == S_IFREG) {
    bool reaches_store = file.flags() & (O_DIRECT | O_DSYNC) || flags & (RWF_DSYNC | RWF_SYNC);
    if (reaches_store && !may_wait && is_on_disk(file)) return Error(kWaitsForDisk);
    buffer.dont_wait = false;
  }
  Result<size_t> moved = transfer_file(task, file, access, buffer, offset, flags);
  if (moved.error() != ESPIPE) [[likely]]
    return moved;
  return transfer_in_stream(task, file, access, buffer, offset, flags);
}

Result<size_t> load_vectors(Request& request, IoVectors& storage, u64 address, size_t count) {
  if (!(request.entry.flags & IOSQE_BUFFER_SELECT)) {
    request.buffer = TRY(storage.load(UserIn<iovec>(address), count));
    return 0;
  }
  if (count != 1) return Error(EINVAL);
  return TRY(UserIn<iovec>(address).load()).iov_len;
}

namespace {

// Reading and writing.

Result<> check_priority(Task& task, const Request& request) {
  unsigned kind = IOPRIO_PRIO_CLASS(request.entry.ioprio);
  if (kind == IOPRIO_CLASS_RT && !task.credentials().can(CAP_SYS_NICE)) return Error(EPERM);
  return kind > IOPRIO_CLASS_IDLE ? Error(EINVAL) : Result<>();
}

Result<> prepare_bytes(Task& task, Request& request) {
  TRY(check_priority(task, request));
  if (request.entry.flags & IOSQE_BUFFER_SELECT) return {};
  request.buffer = TRY(IoBuffer::of_user(request.entry.addr, request.entry.len));
  return {};
}

Result<> prepare_vectors(Task& task, Request& request) {
  TRY(check_priority(task, request));
  IoVectors& storage = *TRY(request.keep<IoVectors>());
  size_t most = TRY(load_vectors(request, storage, request.entry.addr, request.entry.len));
  request.entry.len = std::min(most, IoBuffer::kMaxTransfer);
  return {};
}

Result<> prepare_registered(Task& task, Request& request) {
  TRY(check_priority(task, request));
  auto resource = Ref<Resource>::upgrade(request.ring().buffers.find(request.entry.buf_index));
  if (!resource) return Error(EFAULT);
  request.buffer = TRY(resource->part(task.space(), request.entry.addr, request.entry.len));
  request.resources[1] = std::move(resource);
  return {};
}

Result<long> transfer_rest(Task& task, Request& request, u32 access) {
  File& file = *request.file;
  const int flags = static_cast<int>(request.entry.rw_flags);
  const bool gives_up = flags & RWF_NOWAIT;
  if (request.entry.flags & IOSQE_ASYNC && !gives_up && !request.may_wait() && has_store(file))
    return Error(kWaitsForDisk);

  auto offset = static_cast<i64>(request.entry.off);
  if (offset != kAtPosition) offset += static_cast<i64>(request.moved);
  IoBuffer rest = request.buffer.rest();
  Result<size_t> moved =
      attempt_transfer(task, file, access, rest, offset, flags, request.may_wait() || gives_up);
  if (moved) request.note_moved(*moved);
  bool has_stopped = moved ? is_blocked() && request.buffer.remaining() : moved.error() == EAGAIN;
  if (has_stopped && !gives_up && !request.may_wait()) {
    request.events = access == kMayRead ? kInputReady | POLLPRI : kOutputReady;
    if (has_store(file)) return Error(kWaitsForDisk);
    if (!moved) return Error(kNotReady);
  }
  if (!moved && !request.moved) return moved;
  if (request.buffer.remaining()) request.verdict = Request::Verdict::kFailure;
  return request.moved;
}

[[gnu::noinline]] Result<long> read_to_provided(Task& task, Request& request) {
  return request.ring().buffer_groups.with_buffer(
      request, request.entry.len, [&] { return transfer_rest(task, request, kMayRead); });
}

// No device here can be polled for its completions.
template <u32 kAccess>
[[gnu::flatten]] Result<long> transfer(Task& task, Request& request) {
  if (request.context().is_polled()) return Error(EOPNOTSUPP);
  if (request.entry.flags & IOSQE_BUFFER_SELECT) return read_to_provided(task, request);
  return transfer_rest(task, request, kAccess);
}

constexpr Behaviour reading(u8 traits, Result<> (*prepare)(Task&, Request&)) {
  return {u8(kNeedsFile | kSuitsPolledRings | traits), kAnyFields, prepare, transfer<kMayRead>};
}
constexpr Behaviour writing(Result<> (*prepare)(Task&, Request&)) {
  return {kNeedsFile | kSuitsPolledRings, kAnyFields, prepare, transfer<kMayWrite>};
}

const Operation read(IORING_OP_READ, reading(kSelectsBuffers, prepare_bytes));
const Operation read_vectors(IORING_OP_READV, reading(kSelectsBuffers, prepare_vectors));
const Operation read_registered(IORING_OP_READ_FIXED, reading(0, prepare_registered));
const Operation write(IORING_OP_WRITE, writing(prepare_bytes));
const Operation write_vectors(IORING_OP_WRITEV, writing(prepare_vectors));
const Operation write_registered(IORING_OP_WRITE_FIXED, writing(prepare_registered));

// Flushing and resizing.

// Runs act(File&, entry) here if the file is in memory, and otherwise in a worker. So does a limit
// on sizes, since Linux raises no SIGXFSZ for these, and a worker takes no signal.
template <auto kAct>
Result<long> use_store(Task& task, Request& request) {
  bool is_quick = request.file->as<OpenMemfsFile>() && task.limit(RLIMIT_FSIZE) == RLIM64_INFINITY;
  if (!request.may_wait() && request.file->inode() && !is_quick) return Error(kWaitsForDisk);
  return kAct(*request.file, request.entry);
}

Result<> check_flush(Task&, Request& request) {
  return request.entry.fsync_flags & ~IORING_FSYNC_DATASYNC ? Error(EINVAL) : Result<>();
}
Result<long> flush(File& file, const io_uring_sqe& entry) {
  return flush_file(file, entry.fsync_flags ? Inode::Sync::kData : Inode::Sync::kAll);
}
Result<long> flush_range(File& file, const io_uring_sqe& entry) {
  return flush_file_range(file, static_cast<i64>(entry.off), entry.len, entry.sync_range_flags);
}
Result<long> allocate(File& file, const io_uring_sqe& entry) {
  return allocate_file(&file, static_cast<int>(entry.len), static_cast<i64>(entry.off),
                       static_cast<i64>(entry.addr));
}
Result<long> truncate(File& file, const io_uring_sqe& entry) {
  return truncate_file(&file, static_cast<i64>(entry.off));
}
Result<long> advise(Task&, Request& request) {
  const io_uring_sqe& entry = request.entry;
  return advise_file(*request.file, static_cast<i64>(entry.addr ?: entry.len),
                     static_cast<int>(entry.fadvise_advice));
}

constexpr u8 kRange = kOffset | kLength | kFlags;
const Operation fsync(IORING_OP_FSYNC, {kNeedsFile, kRange, check_flush, use_store<flush>});
const Operation sync_file_range(IORING_OP_SYNC_FILE_RANGE,
                                {kNeedsFile, kRange, nullptr, use_store<flush_range>});
const Operation fallocate(IORING_OP_FALLOCATE,
                          {kNeedsFile, kOffset | kAddress | kLength, nullptr, use_store<allocate>});
const Operation ftruncate(kOpFtruncate, {kNeedsFile, kOffset, nullptr, use_store<truncate>});
const Operation fadvise(IORING_OP_FADVISE, {kNeedsFile, kRange | kAddress, nullptr, advise});

// Splicing. Either of the two files may make it wait, so a worker does that.

Result<> check_splice(Task&, Request& request) {
  return request.entry.splice_flags & ~(kSpliceFlags | SPLICE_F_FD_IN_FIXED) ? Error(EINVAL)
                                                                             : Result<>();
}

Result<long> splice_or_tee(Task& task, Request& request) {
  const io_uring_sqe& entry = request.entry;
  Ref<File> source =
      entry.splice_flags & SPLICE_F_FD_IN_FIXED
          ? TRY(request.ring().registered_file(entry.splice_fd_in, request.resources[1]))
          : TRY(TRY(task.fds().get(entry.splice_fd_in))->hold());
  if (entry.len == 0) return 0;
  if (!request.may_wait() && (is_on_disk(*source) || is_on_disk(*request.file)))
    return Error(kWaitsForOthers);

  auto attempt = [&]() -> Result<long> {
    auto offset = [](u64 given) {
      return given == ~0UL ? std::nullopt : std::optional<i64>(given);
    };
    u32 flags = entry.splice_flags & kSpliceFlags;
    if (entry.opcode == IORING_OP_TEE) return tee_files(*source, *request.file, entry.len, flags);
    return splice_files(*source, offset(entry.splice_off_in), *request.file, offset(entry.off),
                        entry.len, flags);
  };
  long moved = TRY(request.may_wait() ? attempt() : task.issuer->without_waiting(attempt));
  if (moved != entry.len) request.verdict = Request::Verdict::kFailure;
  return moved;
}

constexpr u8 kSpliced = kLength | kFlags | kFileIndex;
const Operation splice(IORING_OP_SPLICE,
                       {kNeedsFile, kSpliced | kOffset | kAddress, check_splice, splice_or_tee});
const Operation tee(IORING_OP_TEE, {kNeedsFile, kSpliced, check_splice, splice_or_tee});

}  // namespace

}  // namespace uring
