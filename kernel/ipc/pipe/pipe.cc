#include "kernel/ipc/pipe/pipe.hh"

#include <asm/ioctls.h>
#include <linux/limits.h>

#include "fs/vfs/changes.hh"

#include "kernel/log/unimplemented.hh"
#include "kernel/signal/signal.hh"
#include "kernel/syscall/syscall.hh"

namespace {

constexpr u32 kMostPrivilegedCapacity = 1 << 30;
constexpr int kPipeFlags = O_CLOEXEC | O_NONBLOCK | O_DIRECT | O_ANYFD;

[[gnu::cold]] Error refuse_pipe_flags(int flags) {
  constexpr int O_NOTIFICATION_PIPE = O_EXCL;
  if (flags & ~(kPipeFlags | O_NOTIFICATION_PIPE)) return Error(EINVAL);
  return UNIMPLEMENTED(ENOPKG, "pipe2", "notification pipes");
}

}  // namespace

Pipe::Pipe()
    : Refcounted(Mode::kScalable),
      number(allocate_inode_number()),
      user(current_task().credentials().user.fs),
      group(current_task().credentials().group.fs) {}

Result<Ref<Pipe>> Pipe::create() {
  Ref<Pipe> pipe = TRY(make_ref<Pipe>());
  TRY(pipe->stream.initialize());
  if (i64 most = most_pipe_capacity.get(); most < kDefaultCapacity) [[unlikely]] {
    if (!current_task().credentials().can(CAP_SYS_RESOURCE)) pipe->stream.set_capacity(most);
  }
  return pipe;
}

void Pipe::join(const File& end) {
  auto join_side = [](Side& side) {
    side.files++, side.opens++;
    side.waiters.wake_all(0);
  };
  if (end.readable()) join_side(readers);
  if (end.writable()) join_side(writers);
}

void Pipe::leave(const File& end) {
  if (end.readable() && --readers.files == 0) readers.waiters.wake_all();
  if (end.writable() && --writers.files == 0) writers.waiters.wake_all();
  if (!node) return;

  // A FIFO that nobody has open forgets its contents.
  Holding holding(node->endpoint_lock);
  if (node->endpoint == this && readers.gone() && writers.gone()) node->endpoint = nullptr;
}

// It looks before it joins, since an opener that it wakes may close again at once.
PipeEnd::PipeEnd(Ref<Pipe> pipe, int flags)
    : File(flags, LastClose::kObserved), pipe_(std::move(pipe)) {
  Pipe::Side& other = readable() ? pipe_->writers : pipe_->readers;
  if (u32 opens = other.opens; other.gone() && readable() != writable()) opened_alone_ = opens;
  pipe_->join(*this);
}

Result<> PipeEnd::await_other_side() {
  if (!opened_alone_) return {};
  Pipe::Side& other = readable() ? pipe_->writers : pipe_->readers;
  AtExit pass_on([&] { readable() ? pipe_->wake_next_reader() : pipe_->wake_next_writer(); });
  return other.waiters.wait([&] { return other.opens != *opened_alone_; });
}

// Reading. Here and in writing, the general path stays out of the flattened fast one.

Result<bool> PipeEnd::wait_for_data(Blocking& blocking) {
  Pipe& pipe = *pipe_;
  auto has_data = [&] { return !pipe.stream.empty() && !pipe.is_splicing.load(relaxed); };
  auto has_ended = [&] { return pipe.writers.gone() && pipe.stream.empty(); };
  while (!has_data()) {
    if (has_ended()) return false;
    TRY(blocking.until(pipe.writers.waiters, [&] { return has_data() || has_ended(); }));
  }
  return true;
}

// The caller may take nothing, or sleep again first, so the next reader need not wait for it.
Result<bool> PipeEnd::await_data(Blocking& blocking) {
  Result<bool> has_data = wait_for_data(blocking);
  if (blocking.has_waited()) pipe_->wake_next_reader();
  return has_data;
}

Result<> PipeEnd::read_some(IoBuffer& to) {
  ByteStream::Reader reader(pipe_->stream);
  if (pipe_->is_splicing.load(relaxed)) return {};
  AtExit commit([&] { reader.commit(); });
  size_t most = std::min(to.remaining(), ByteStream::kLargestCopy), stop = to.done() + most;
  TRY(reader.copy_unmarked(to, most));
  if (to.done() == stop) return {};

  // What does not fit of a packet is lost.
  std::span<const u8> packet = reader.front();
  if (packet.empty() || !reader.in_packet()) return {};
  TRY(to.put(packet.data(), std::min(packet.size(), to.remaining())));
  reader.skip(packet.size());
  return {};
}

[[gnu::flatten]] Result<size_t> PipeEnd::read(IoBuffer& to) {
  Pipe& pipe = *pipe_;
  if (inode() || !pipe.stream.read_fast(to, [&] { return pipe.is_splicing.load(relaxed); }))
      [[unlikely]]
    return read_slowly(to);
  pipe.readers.waiters.wake_one(kOutputReady);
  return to.done();
}

[[gnu::noinline, gnu::flatten]] Result<size_t> PipeEnd::read_slowly(IoBuffer& to) {
  if (!to.remaining()) return 0;
  Blocking blocking(*this, to);
  AtExit pass_on([&] {
    if (blocking.has_waited()) pipe_->wake_next_reader();
  });
  while (TRY(wait_for_data(blocking))) {
    Result<> taken = read_some(to);
    for (size_t whole = ByteStream::kLargestCopy;
         to.done() == whole && to.remaining() && blocking.pause();
         whole += ByteStream::kLargestCopy) {
      taken = read_some(to);
    }
    if (taken && !to.done()) continue;  // another reader came first
    pipe_->readers.waiters.wake_one(kOutputReady);
    if (inode()) note_access(), announce(IN_ACCESS);
    return to.done_or(taken.error());
  }
  return 0;
}

// Writing.

Result<> PipeEnd::wait_for_room(Blocking& blocking, u32 bytes) {
  Pipe& pipe = *pipe_;
  auto can_go_on = [&] { return pipe.readers.gone() || pipe.stream.has_room(bytes); };
  if (!can_go_on()) TRY(blocking.until(pipe.readers.waiters, can_go_on));
  if (!pipe.readers.gone()) return {};
  send_signal(current_task(), SIGPIPE);
  return Error(EPIPE);
}

Result<> PipeEnd::await_room(Blocking& blocking, u32 bytes) {
  Result<> outcome = wait_for_room(blocking, bytes);
  if (blocking.has_waited()) pipe_->wake_next_writer();
  return outcome;
}

[[gnu::flatten]] Result<> PipeEnd::write_some(IoBuffer& from, u32 at_least) {
  ByteStream::Writer writer(pipe_->stream);
  u32 count = writer.room_for(std::min(from.remaining(), ByteStream::kLargestCopy));
  if (count < at_least) return {};
  ByteStream::Mark mark = {.packet = (flags() & O_DIRECT) != 0};
  while (count) count -= TRY(writer.append(count, mark, from));
  return {};
}

[[gnu::flatten]] Result<size_t> PipeEnd::write(IoBuffer& from) {
  Pipe& pipe = *pipe_;
  if (inode() || flags() & O_DIRECT || pipe.readers.gone() || !pipe.stream.write_fast(from))
      [[unlikely]]
    return write_slowly(from);
  pipe.writers.waiters.wake_one(kInputReady);
  return from.done();
}

[[gnu::noinline]] Result<size_t> PipeEnd::write_slowly(IoBuffer& from) {
  Blocking blocking(*this, from);
  // Before any byte shows, or a reader could close this end under a write that it knows has begun.
  if (from.remaining() > PIPE_BUF) TRY(blocking.pause());
  Result<> outcome;
  while (outcome && from.remaining()) {
    // Going a page at a time keeps small writes whole, and a writer from waking for every byte.
    u32 piece = std::min<size_t>(from.remaining(), PIPE_BUF);
    if (!(outcome = wait_for_room(blocking, piece))) break;
    outcome = write_some(from, piece);
    pipe_->writers.waiters.wake_one(kInputReady);
    if (outcome && from.remaining()) outcome = blocking.pause();
  }
  if (blocking.has_waited()) pipe_->wake_next_writer();
  if (inode() && from.done()) changes::note_contents(*inode()), announce(IN_MODIFY);
  return from.done_or(outcome.error());
}

// The rest.

u32 PipeEnd::poll(Poller* poller) {
  Pipe& pipe = *pipe_;
  u32 events = 0;
  if (readable()) {
    if (poller) poller->watch(pipe.writers.waiters);
    if (pipe.writers.gone() && opened_alone_ != pipe.writers.opens.load()) events |= POLLHUP;
    if (!pipe.stream.empty()) events |= kInputReady;
  }
  if (writable()) {
    if (poller) poller->watch(pipe.readers.waiters);
    if (pipe.readers.gone()) events |= POLLERR;
    if (pipe.stream.has_room(PIPE_BUF)) events |= kOutputReady;
  }
  return events;
}

Result<long> PipeEnd::ioctl(u32 request, u64 argument) {
  if (request != FIONREAD) return Error(ENOTTY);
  return answer<int>(argument, pipe_->stream.size());
}

Result<long> PipeEnd::fcntl(int command, u64 argument) {
  ByteStream& stream = pipe_->stream;
  if (command == F_GETPIPE_SZ) return stream.capacity();
  if (command != F_SETPIPE_SZ) return Error(EINVAL);

  u32 wanted = argument;
  if (wanted > 2 * kMostPrivilegedCapacity) return Error(EINVAL);
  u32 capacity = std::bit_ceil(std::max<u32>(wanted, kPageSize));
  bool privileged = current_task().credentials().can(CAP_SYS_RESOURCE);
  if (capacity > std::max<i64>(most_pipe_capacity.get(), stream.capacity()) && !privileged)
    return Error(EPERM);
  if (capacity > kMostPrivilegedCapacity) return Error(ENOMEM);
  if (capacity < stream.size()) return Error(EBUSY);
  stream.set_capacity(capacity);
  pipe_->readers.waiters.wake_one(kOutputReady);
  return capacity;
}

File::Identity PipeEnd::identity() const {
  return {"pipe", S_IFIFO | S_IRUSR | S_IWUSR, pipe_->number, pipe_->user, pipe_->group};
}

Result<Ref<File>> PipeEnd::reopen(int flags) { return make_ref<PipeEnd>(pipe_, flags); }

static Result<Ref<File>> open_fifo(SpecialNode& node, int flags) {
  int access = flags & O_ACCMODE;
  if (access == O_ACCMODE) return Error(EINVAL);
  Ref<Pipe> pipe;
  Ref<PipeEnd> end;
  {
    Holding holding(node.endpoint_lock);
    if (Refcounted* open = node.endpoint) {
      pipe = Ref(*static_cast<Pipe*>(open));
    } else {
      pipe = TRY(Pipe::create());
      pipe->node = Ref(node);
    }
    if (access == O_WRONLY && (flags & O_NONBLOCK) && pipe->readers.gone()) return Error(ENXIO);
    end = TRY(make_ref<PipeEnd>(pipe, flags));
    node.endpoint = pipe.get();
  }
  if (!(flags & O_NONBLOCK)) TRY(end->await_other_side());
  return end;
}
[[maybe_unused]] static const auto is_registered = SpecialNode::open_fifo = open_fifo;

[[gnu::flatten]] REPEATABLE_SYSCALL(pipe2, UserOut<int> numbers, int flags) {
  if (flags & ~kPipeFlags) return refuse_pipe_flags(flags);
  FdReservation read_slot = TRY(task.fds().reserve(flags));
  FdReservation write_slot = TRY(task.fds().reserve(flags));
  Ref<Pipe> pipe = TRY(Pipe::create());
  Ref<PipeEnd> writer = TRY(make_ref<PipeEnd>(pipe, O_WRONLY | (flags & (O_NONBLOCK | O_DIRECT))));
  Ref<PipeEnd> reader = TRY(make_ref<PipeEnd>(std::move(pipe), O_RDONLY | (flags & O_NONBLOCK)));

  const int pair[] = {read_slot.number(), write_slot.number()};
  TRY(numbers.write(pair, 2));
  read_slot.install(std::move(reader));
  write_slot.install(std::move(writer));
  return 0;
}

REPEATABLE_SYSCALL(pipe, UserOut<int> numbers) { return sys_pipe2(task, numbers, 0); }
