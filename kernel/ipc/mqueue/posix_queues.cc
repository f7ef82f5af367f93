// POSIX message queues. Each is an inode in a directory that is mounted nowhere, which gives it its
// name, its permissions and its lifetime.
#include <linux/mqueue.h>

#include "fs/memfs/superblock.hh"
#include "fs/names/naming.hh"
#include "fs/names/open.hh"
#include "fs/vfs/seekable_file.hh"
#include "kernel/ipc/poll/limits.hh"
#include "kernel/ipc/wait/blocking.hh"
#include "kernel/ipc/wait/handoff.hh"
#include "kernel/lib/format.hh"
#include "kernel/log/unimplemented.hh"
#include "kernel/signal/routing.hh"
#include "kernel/syscall/syscall.hh"

namespace {

struct Letter : SlabAllocated<Letter> {
  unsigned priority;
  HeapArray<u8> text;
  ListLink<Letter> link;
};

struct Capacity {
  // As Linux reckons it.
  u64 cost() const {
    constexpr long kHeader = 48;
    return count * (size + kHeader) + std::min<long>(count, MQ_PRIO_MAX) * kHeader;
  }

  long count, size;
};
// As on Linux, the default is also the most that an ordinary user may ask for.
constexpr Capacity kUsualCapacity = {kUsualQueueLength, kUsualMessageSize},
                   kLargestCapacity = {65536, kMaxAllocation};

// Who has asked to hear that an empty queue has received a message.
struct Subscriber {
  Ref<Process> process;
  const File* file = nullptr;
  int signal = 0;
  sigval_t value{};
};

// A sender with its letter, or a receiver that wants one.
struct Party : HandoffWaiter {
  Letter* letter = nullptr;
  ListLink<Party> link;
};

class PosixQueue final : public Inode, public SlabAllocated<PosixQueue> {
 public:
  PosixQueue(const InodeAttributes& attributes, Capacity capacity)
      : Inode(attributes), capacity(capacity) {}
  Result<Ref<File>> open(int flags) override;

  // Counts the queue against its creator's RLIMIT_MSGQUEUE, for as long as it is named or open.
  Result<> charge(Task& creator);
  void refund();

  long length() const { return length_.load(); }
  // With no deadline these do not wait. The first takes the letter over if it succeeds.
  Result<> send(Letter* letter, std::optional<Deadline> deadline);
  // The oldest of the highest priority. It stays in the queue if copy_out(Letter&) fails.
  Result<size_t> receive(std::optional<Deadline> deadline, auto copy_out);

  Result<> subscribe(Subscriber subscriber);
  void unsubscribe(auto matches) {
    auto state = state_.lock();
    if (matches(state->subscriber)) state->subscriber = {};
  }
  void print_status(TextSink& text);

  const Capacity capacity;
  WaitQueue filled, drained;  // for pollers
  std::atomic<int> open_files = 0;
  ListLink<PosixQueue> charge_link;

 private:
  using Parties = List<Party, &Party::link>;
  struct State {
    List<Letter, &Letter::link> letters;
    Parties senders, receivers;
    Subscriber subscriber;
  };

  ~PosixQueue() override {
    refund();
    while (Letter* letter = state_.lock()->letters.pop_front()) delete letter;
  }
  bool is_in_use();
  static Party* take_first_alive(Parties& parties);
  void deliver(State& state, Letter* letter, bool at_front = false);
  Result<> wait(Party& party, Parties State::* parties, Deadline deadline);

  Guarded<State> state_;
  std::atomic<long> length_ = 0;
  std::optional<u32> payer_;
};

// Limits.

constinit Guarded<List<PosixQueue, &PosixQueue::charge_link>> charged_queues;

// An inode is freed some time after that, which a program must not notice.
bool PosixQueue::is_in_use() {
  Status status;
  describe(status, STATX_NLINK);
  return status.st_nlink > 0 || open_files > 0;
}

Result<> PosixQueue::charge(Task& creator) {
  u32 user = creator.credentials().user.real;
  u64 count = 0, bytes = capacity.cost();
  auto queues = charged_queues.lock();
  for (PosixQueue& queue : *queues) {
    if (!queue.is_in_use()) continue;
    count++;
    if (queue.payer_ == user) bytes += queue.capacity.cost();
  }
  if (count >= kMostQueues && !creator.credentials().privileged()) return Error(ENOSPC);
  if (bytes > creator.process().limit(RLIMIT_MSGQUEUE)) return Error(EMFILE);
  payer_ = user;
  queues->push_back(this);
  return {};
}

void PosixQueue::refund() {
  auto queues = charged_queues.lock();
  if (std::exchange(payer_, std::nullopt)) queues->remove(this);
}

// Messages. One goes straight to a receiver that waits, and room straight to a sender that does.

Party* PosixQueue::take_first_alive(Parties& parties) {
  for (Party& party : parties) {
    if (!party.is_dying()) return parties.remove(&party), &party;
  }
  return nullptr;
}

void PosixQueue::deliver(State& state, Letter* letter, bool at_front) {
  if (Party* receiver = take_first_alive(state.receivers)) {
    receiver->letter = letter;
    return receiver->finish();
  }
  at_front ? state.letters.push_front(letter) : state.letters.push_back(letter);
  Subscriber told = length_++ == 0 ? std::exchange(state.subscriber, {}) : Subscriber();
  filled.wake_all(kInputReady);
  if (!told.signal) return;
  siginfo_t info = signal_from(current_task(), told.signal, SI_MESGQ);
  info.si_value = told.value;
  static_cast<void>(post_signal(*told.process, info));
}

Result<> PosixQueue::wait(Party& party, Parties State::* parties, Deadline deadline) {
  return party.wait(
      deadline, [&] { return state_.lock(); },
      [&](auto& state) { (*state.*parties).remove(&party); });
}

Result<> PosixQueue::send(Letter* letter, std::optional<Deadline> deadline) {
  Party sender;
  {
    auto state = state_.lock();
    if (length() < capacity.count) return deliver(*state, letter), Result<>();
    if (!deadline) return Error(EAGAIN);
    sender.letter = letter;
    state->senders.push_back(&sender);
  }
  return wait(sender, &State::senders, *deadline);
}

Result<size_t> PosixQueue::receive(std::optional<Deadline> deadline, auto copy_out) {
  Party receiver;
  {
    auto state = state_.lock();
    if (Letter* best = state->letters.front()) {
      for (Letter& letter : state->letters) {
        if (letter.priority > best->priority) best = &letter;
      }
      size_t size = TRY(copy_out(*best));
      state->letters.remove(best);
      delete best;
      Party* sender = --length_ < capacity.count ? take_first_alive(state->senders) : nullptr;
      sender ? (deliver(*state, sender->letter), sender->finish()) : drained.wake_all(kOutputReady);
      return size;
    }
    if (!deadline) return Error(EAGAIN);
    state->receivers.push_back(&receiver);
  }
  TRY(wait(receiver, &State::receivers, *deadline));
  Result<size_t> size = copy_out(*receiver.letter);
  size ? delete receiver.letter : deliver(*state_.lock(), receiver.letter, true);
  return size;
}

void PosixQueue::print_status(TextSink& text) {
  auto state = state_.lock();
  size_t bytes = 0;
  for (const Letter& letter : state->letters) bytes += letter.text.size();
  const Subscriber& it = state->subscriber;
  text.print("QSIZE:%-10lu NOTIFY:%-5d SIGNO:%-5d NOTIFY_PID:%-6d\n", bytes,
             it.process && !it.signal ? SIGEV_NONE : SIGEV_SIGNAL, it.signal,
             it.process ? it.process->pid() : 0);
}

Result<> PosixQueue::subscribe(Subscriber subscriber) {
  auto state = state_.lock();
  if (state->subscriber.process && !state->subscriber.process->is_zombie()) return Error(EBUSY);
  state->subscriber = std::move(subscriber);
  return {};
}

class QueueFile final : public SeekableFile, public SlabAllocated<QueueFile> {
 public:
  static constexpr FileType kType = {.transfers = kMayRead};

  QueueFile(PosixQueue& queue, int flags) : SeekableFile(flags), queue_(queue) {
    expose_last_close();
    queue.open_files++;
  }

  static Result<Ref<QueueFile>> at(Task& task, int fd) {
    auto file = Ref<QueueFile>::upgrade(TRY(task.fds().get(fd))->as<QueueFile>());
    if (!file) return Error(EBADF);
    return file;
  }
  PosixQueue& queue() const { return *queue_; }
  std::optional<Deadline> unless_nonblocking(Deadline deadline) const {
    return nonblocking() ? std::nullopt : std::optional(deadline);
  }

  const FileType& file_type() const override { return kType; }
  u32 poll(Poller* poller) override {
    watch_both_ways(poller, queue().filled, queue().drained);
    long length = queue().length();
    return (length > 0 ? kInputReady : 0) | (length < queue().capacity.count ? kOutputReady : 0);
  }
  Result<size_t> read_at(IoBuffer& to, u64 offset) override {
    FixedText<96> status;
    queue().print_status(status);
    std::string_view rest = status.view().substr(std::min(offset, status.view().size()));
    TRY(to.put(rest.data(), std::min(rest.size(), to.remaining())));
    return to.done();
  }
  Result<size_t> read(IoBuffer& to) override {
    Holding locked(position_lock_);
    set_position(position() + TRY(read_at(to, position())));
    return to.done();
  }
  Result<size_t> write_at(IoBuffer& from, u64) override { return write(from); }

 private:
  void descriptor_closed() override {
    queue().unsubscribe(
        [](const Subscriber& it) { return it.process.get() == &current_task().process(); });
  }
  void closed() override {
    queue().unsubscribe([this](const Subscriber& it) { return it.file == this; });
    queue().open_files--;
  }

  Ref<PosixQueue> queue_;
};

Result<Ref<File>> PosixQueue::open(int flags) { return make_ref<QueueFile>(*this, flags); }

// The acquire pairs with the exchange.
Result<DirectoryPath> directory() {
  constexpr u32 kMagic = 0x19800202;  // Linux has no header for it
  static constinit std::atomic<Mount*> mount = nullptr;
  if (!mount.load(acquire)) {
    Ref<Mount> made = TRY(mount_memfs({"mqueue", kMagic}, S_ISVTX | 0777));
    if (Mount* none = nullptr; mount.compare_exchange_strong(none, made.get()))
      static_cast<void>(made.leak());
  }
  return DirectoryPath::of(Path::root_of(*mount.load(acquire)));
}

Result<Leaf> load_name(UserString string, std::span<char> buffer) {
  std::string_view text = TRY(string.read_string(buffer));
  if (text.empty()) return Error(ENOENT);
  Leaf leaf = {TRY(directory()), Name(text)};
  if (!leaf.is_plain() || text.contains('/')) return Error(EACCES);
  return leaf;
}

Result<Ref<File>> open_queue(Inode& queue, const Leaf& leaf, int flags) {
  return open_path(PathRef(Path::of(*leaf.mount, queue)), flags & (O_ACCMODE | O_NONBLOCK));
}

// The name comes last, since it cannot be taken back.
Result<Ref<File>> create_queue(Task& task, const Leaf& leaf, int flags, u32 mode, Capacity wanted) {
  const Credentials& who = task.credentials();
  TRY(check_may_add(who, leaf));
  Directory& home = *leaf.directory;
  Capacity most = who.privileged() ? kLargestCapacity : kUsualCapacity;
  if (wanted.count <= 0 || wanted.size <= 0 || wanted.count > most.count || wanted.size > most.size)
    return Error(EINVAL);
  InodeAttributes attributes =
      attributes_in(home, who, S_IFREG | (mode & 07777 & ~task.fs().umask()));
  Ref<PosixQueue> queue = TRY(make_ref<PosixQueue>(attributes, wanted));
  Ref<File> file = TRY(open_queue(*queue, leaf, flags));
  TRY(queue->charge(task));
  AtExit refund([&] { queue->refund(); });
  TRY(home.add(leaf.name, Ref<Inode>(*queue)));
  refund.dismiss();
  return file;
}

Result<Ref<File>> open_or_create(Task& task, const Leaf& leaf, int flags, u32 mode,
                                 Capacity wanted) {
  for (;;) {
    if (Result<Borrowed<Dentry>> found = leaf.directory->lookup(leaf.name)) {
      if (flags & O_CREAT && flags & O_EXCL) return Error(EEXIST);
      int access = flags & O_ACCMODE;
      if (access == O_ACCMODE) return Error(EINVAL);
      TRY((*found)->inode().permit(task.credentials(), access_for(access)));
      return open_queue((*found)->inode(), leaf, flags);
    }
    if (!(flags & O_CREAT)) return Error(ENOENT);
    Result<Ref<File>> created = create_queue(task, leaf, flags, mode, wanted);
    if (created.error() != EEXIST) return created;
  }
}

Result<Deadline> load_deadline(UserIn<timespec> timeout) {
  return timeout ? Deadline{TRY(to_nanoseconds(TRY(timeout.load()))), true} : Deadline{};
}

}  // namespace

REPEATABLE_SYSCALL(mq_open, UserString name, int flags, u32 mode, UserIn<mq_attr> attributes) {
  Capacity wanted = kUsualCapacity;
  if (attributes) {
    mq_attr given = TRY(attributes.load());
    wanted = {given.mq_maxmsg, given.mq_msgsize};
  }
  std::array<char, NAME_MAX + 1> buffer;
  Leaf leaf = TRY(load_name(name, buffer));
  FdReservation slot = TRY(task.fds().reserve(O_CLOEXEC));
  return slot.install(TRY(open_or_create(task, leaf, flags, mode, wanted)));
}

REPEATABLE_SYSCALL(mq_unlink, UserString name) {
  std::array<char, NAME_MAX + 1> buffer;
  return zero_or_error(remove_file(task.credentials(), TRY(load_name(name, buffer))));
}

REPEATABLE_SYSCALL(mq_timedsend, int fd, UserIn<u8> text, size_t size, unsigned priority,
                   UserIn<timespec> timeout) {
  Deadline deadline = TRY(load_deadline(timeout));
  if (priority >= MQ_PRIO_MAX) return Error(EINVAL);
  Ref<QueueFile> file = TRY(QueueFile::at(task, fd));
  if (!file->writable()) return Error(EBADF);
  PosixQueue& queue = file->queue();
  if (size > static_cast<size_t>(queue.capacity.size)) return Error(EMSGSIZE);

  HeapArray<u8> bytes;
  if (size > 0) bytes = TRY(HeapArray<u8>::create(size));
  TRY(text.read(bytes.data(), size));
  Letter* letter = TRY(or_no_memory(new Letter{{}, priority, std::move(bytes), {}}));
  Result<> sent = queue.send(letter, file->unless_nonblocking(deadline));
  if (!sent) delete letter;
  return zero_or_error(sent);
}

SYSCALL(mq_timedreceive, int fd, UserOut<u8> text, size_t size, UserOut<unsigned> priority,
        UserIn<timespec> timeout) {
  Deadline deadline = TRY(load_deadline(timeout));
  Ref<QueueFile> file = TRY(QueueFile::at(task, fd));
  if (!file->readable()) return Error(EBADF);
  PosixQueue& queue = file->queue();
  if (size < static_cast<size_t>(queue.capacity.size)) return Error(EMSGSIZE);

  return queue.receive(file->unless_nonblocking(deadline), [&](Letter& letter) -> Result<size_t> {
    TRY(priority.store_unless_null(letter.priority));
    TRY(text.write(letter.text.data(), letter.text.size()));
    return letter.text.size();
  });
}

SYSCALL(mq_notify, int fd, UserIn<sigevent> given) {
  if (!given) {
    TRY(QueueFile::at(task, fd))->queue().unsubscribe([&](Subscriber& it) {
      return it.process.get() == &task.process();
    });
    return 0;
  }
  sigevent event = TRY(given.load());
  if (event.sigev_notify == SIGEV_THREAD) {
    return UNIMPLEMENTED(EINVAL, "mq_notify", "notice of a message in a new thread");
  }
  if (event.sigev_notify != SIGEV_SIGNAL && event.sigev_notify != SIGEV_NONE) return Error(EINVAL);
  int signal = event.sigev_notify == SIGEV_SIGNAL ? event.sigev_signo : 0;
  if (signal && !is_signal(signal)) return Error(EINVAL);
  Ref<QueueFile> file = TRY(QueueFile::at(task, fd));
  TRY(file->queue().make_extras());  // for descriptor_closed()
  return zero_or_error(
      file->queue().subscribe({task.owner, file.get(), signal, event.sigev_value}));
}

SYSCALL(mq_getsetattr, int fd, UserIn<mq_attr> given, UserOut<mq_attr> old) {
  long flags = given ? TRY(given.load()).mq_flags : 0;
  if (flags & ~O_NONBLOCK) return Error(EINVAL);
  Ref<QueueFile> file = TRY(QueueFile::at(task, fd));
  auto [count, size] = file->queue().capacity;
  mq_attr attributes = {file->flags() & O_NONBLOCK, count, size, file->queue().length()};
  if (given) file->change_flags(O_NONBLOCK, flags);
  return zero_or_error(old.store_unless_null(attributes));
}
